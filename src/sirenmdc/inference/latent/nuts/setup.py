"""Make the joint posterior ready for NUTS, from the pilot's draws.

Those draws only set coordinates, scales and starting points, which a converged chain forgets.
"""

from functools import partial

import jax
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.latent.catalogue import mixtures_of
from sirenmdc.inference.latent.counts import AllInjections, CompressedInjections, CorrectedCount
from sirenmdc.inference.latent.mixtures import Frames, Mixtures
from sirenmdc.inference.latent.nuts.joint import (
    ROUND_LENGTH,
    Data,
    Joint,
    Scales,
    count_terms,
    padded,
)
from sirenmdc.inference.latent.nuts.scales import test_and_scale
from sirenmdc.inference.latent.nuts.smooth import Smoothing
from sirenmdc.inference.latent.score_test import passed
from sirenmdc.inference.likelihood.compression import shifts_of, tables_of, thin, with_wider_steps
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.pilot import MAX_SMALL_MODEL
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import Oversampling, Proposal
from sirenmdc.inference.samplers.nuts import Nuts, Posterior
from sirenmdc.inference.samplers.transport import Transport
from sirenmdc.inference.target import Target

_LANDMARKS = 32
_POOL = 512
_STEPS_OUT, _WITHIN_REACH = np.array([5, 10, 20, 40]), 50.0
"""In deviations; and the fall in ln L past which no chain will go."""
_UNDESERVED = 5.0
"""In ln L."""
_CELL_AT_10_000_EVENTS, _MAX_CELL = 0.005, 0.012
_FINE_INJECTIONS = 32
"""The draws are weighted by so many injections for each that NUTS sees."""
_POINTS_A_TERM = 5
"""In the fit of the correction to the count."""


@float64
def build(
    full: Estimator, prior: Prior, draws: Array, injections: Nodes, level: int, run: Run
) -> tuple[Joint, Frames, Mixtures, Data]:
    """The model near some draws, and its data with unit scales. NUTS sees these injections."""
    transport, points = Transport(draws, prior.box, unbounded=True), prior.points(draws)
    cell = min(_CELL_AT_10_000_EVENTS * (10_000 / full.n_events) ** 0.25, _MAX_CELL) / 1.6**level
    model = Joint(prior, Smoothing.of(points, cell, full.grid.model))
    frames, mixtures = mixtures_of(
        full, shifts_of(tables_of(points[:8], full.grid)), level, run.at("mixtures")
    )
    log_weight = np.log(full.observing_time_yr * injections.weight + 1e-40) + injections.log_scale
    found = *injections.coordinates, log_weight
    return model, frames, mixtures, model.data(transport, full.grid, frames, mixtures, found)


def injection_budget(n_events: int, n_sampled: int, level: int) -> int:
    """How many injections NUTS sees. It is just short of a round length, as thinning is inexact."""
    # In a large model the correction to the count cannot be curved along every coordinate.
    finer = 4**level * (1 if n_sampled <= MAX_SMALL_MODEL else 3)
    return finer * max(n_events // 2 // ROUND_LENGTH, 4) * ROUND_LENGTH - 2


@float64
def propose(attempt: Attempt, run: Run, *, compressed: bool) -> Proposal:
    """The joint posterior, with finer mixtures, edges and injections at each level."""
    exact, rough, draws, _, level = attempt
    prior, full, n_events = exact.prior, exact.likelihood, exact.likelihood.n_events

    outliers = run.at("outliers").once(lambda _: {"position": _outliers(draws, rough)})["position"]
    rng, budget = run.rng("injections"), injection_budget(n_events, draws.shape[1], level)
    around = with_wider_steps(prior.points(rng.choice(draws, _LANDMARKS, False)), prior.model)
    tables = tables_of(np.vstack([around, prior.points(outliers)]), full.grid)
    fine = thin(full.injections, tables, _FINE_INJECTIONS * budget, rng)
    few = thin(fine.nodes, tables, budget, rng).nodes if compressed else full.injections
    model, frames, mixtures, plain = build(full, prior, draws, few, level, run)
    transport = jax.device_get(plain.selection.transport)
    run.describe("the score test")
    count = CorrectedCount(attempt, fine, run.at("plane"))
    fitted = run.at("count").once(partial(_fit_count, model, plain, count, draws))
    selection = plain.selection._replace(count_correction=jax.device_put(fitted["coefficients"]))
    data = plain._replace(selection=selection)

    work = partial(test_and_scale, attempt, model, data, frames, mixtures, _POOL * 3**level)
    found = run.at("score").once(work)
    diagnostics = passed(found, mixtures)
    scales = Scales(*(found[name] for name in Scales._fields))

    def approximate(position: Array) -> Array:
        return prior.rate.log_integral(np.exp(model.log_count(selection, position)), n_events)

    everything = AllInjections(exact, approximate)

    def is_astray(position: Array) -> bool:
        return bool(np.any(everything.weigh(position)[0] < -_UNDESERVED))

    def kept(vectors: Array) -> Array:
        return transport.restore(vectors @ scales.hyper.T)[0]

    size, scaled = draws.shape[1], data._replace(scales=scales.on_device())
    is_moving = np.append(np.ones(size, bool), padded(np.ones((3, n_events), bool), 0))
    posterior = Posterior(model.density, scaled, is_moving, kept, size, is_astray)
    sample = Nuts(posterior, found["first"], run.at("nuts"))
    if not compressed or fine.nodes.size == full.injections.size:
        return Proposal(sample, Oversampling(1.2, 4), everything, None, diagnostics)
    stand_in = CompressedInjections(count, everything)
    return Proposal(sample, Oversampling(1.2, 4), stand_in, everything, diagnostics)


def _fit_count(
    model: Joint, data: Data, count: CorrectedCount, draws: Array, rng: np.random.Generator
) -> State:
    """The coefficients of `count_terms`, for what NUTS's few injections miss of ln N_exp.

    Where the draws are too few for that fit, more come from the Gaussian that they are whitened to.
    """
    transport = jax.device_get(data.selection.transport)
    missing = max(_POINTS_A_TERM * len(data.selection.count_correction) - len(draws), 1)
    more = transport.restore(rng.standard_normal((missing, draws.shape[1])))[0]
    position = np.vstack([draws, more])
    missed = np.log(count(position)) - model.log_count(data.selection, position)
    terms = count_terms(transport.whiten(position)[0])
    return {"coefficients": np.linalg.lstsq(terms, missed)[0]}


def _outliers(draws: Array, target: Target) -> Array:
    """Two points along each axis: one well outside the draws, and the farthest within reach.

    Where no injection is left, moving an edge costs nothing. ln L can stay nearly level far out, as
    it does when `m_high` rises.
    """
    transport, axes = Transport(draws, target.prior.box, unbounded=True), np.eye(draws.shape[1])
    white = _STEPS_OUT[:, None, None] * np.vstack([axes, -axes])
    position = transport.restore(np.vstack(white))[0]
    floor = np.median(target(draws[:_LANDMARKS])) - _WITHIN_REACH
    is_reached = (target(position) > floor).reshape(white.shape[:2])
    farthest = np.argmax(_STEPS_OUT[:, None] * is_reached, axis=0)
    near = np.arange(len(farthest))
    return position[np.union1d(near, near + farthest * len(near))]
