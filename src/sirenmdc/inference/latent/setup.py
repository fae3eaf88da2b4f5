"""Make the joint posterior ready for NUTS, from the pilot's draws.

Those draws only set coordinates, scales and starting points, which a converged chain forgets.
"""

from functools import partial

import jax
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.guards import check_early
from sirenmdc.inference.kernels.thinning import Shifts, curve_order
from sirenmdc.inference.latent.counts import AllInjections, CompressedInjections, CorrectedCount
from sirenmdc.inference.latent.joint import ROUND_LENGTH, Data, Joint, Scales, count_terms, padded
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, fit_mixtures
from sirenmdc.inference.latent.score_test import score_test
from sirenmdc.inference.latent.smooth import Smoothing
from sirenmdc.inference.likelihood.compression import shifts_of, tables_of, thin, with_wider_steps
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.pilot import MAX_SMALL_MODEL
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import Oversampling, Proposal
from sirenmdc.inference.samplers.nuts import Nuts, Posterior
from sirenmdc.inference.samplers.transport import Transport
from sirenmdc.inference.target import Target, TooRoughError
from sirenmdc.threads import spread

_LANDMARKS = 32
_POOL = 512
_STEPS_OUT, _WITHIN_REACH = np.array([5, 10, 20, 40]), 50.0
"""In deviations; and the fall in ln L past which no chain will go."""
_UNDESERVED = 5.0
"""In ln L."""
_CELL_AT_10_000_EVENTS, _MAX_CELL = 0.005, 0.012
_CHUNK, _EVENTS_A_STEP = 32, 2048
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
    frames, mixtures = _mixtures(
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

    def find_outliers(rng: np.random.Generator) -> State:
        check_early(exact.evaluate(rng.choice(draws, 8)).at_unit_rate, full)
        return {"position": _outliers(draws, rough)}

    outliers = run.at("outliers").once(find_outliers)["position"]
    rng, budget = run.rng("injections"), injection_budget(n_events, draws.shape[1], level)
    around = with_wider_steps(prior.points(rng.choice(draws, _LANDMARKS, False)), prior.model)
    tables = tables_of(np.vstack([around, prior.points(outliers)]), full.grid)
    fine = thin(full.injections, tables, _FINE_INJECTIONS * budget, rng)
    few = thin(fine.nodes, tables, budget, rng).nodes if compressed else full.injections
    model, frames, mixtures, plain = build(full, prior, draws, few, level, run)
    transport = jax.device_get(plain.selection.transport)
    run.describe("the score test")
    count = CorrectedCount(attempt, fine, transport, run.at("plane"))
    fitted = run.at("count").once(partial(_fit_count, model, plain, count, draws))
    selection = plain.selection._replace(count_correction=jax.device_put(fitted["coefficients"]))
    data = plain._replace(selection=selection)

    work = partial(score_test, attempt, model, data, frames, mixtures, _POOL * 3**level)
    found = run.at("score").once(work)
    shift, limit = found["mixture_shift"], found["mixture_limit"]
    if not np.all(abs(shift) <= limit):
        raise TooRoughError(
            f"the events' Gaussian mixtures would move the fit by {abs(shift).max():.2f} of "
            "its error; raise pe.samples, or use mc"
        )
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
    sizes = np.bincount(mixtures.sizes)
    diagnostics = Diagnostics(mixture_shift=shift, mixture_limit=limit, mixture_sizes=sizes)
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


def along_the_curve(nodes: Nodes, shifts: Shifts) -> Nodes:
    """The nodes, with each event's samples in the order of a space-filling curve."""

    def order(rows: slice) -> Array:
        masses = nodes.log_mass_1[rows], nodes.log_mass_2[rows]
        return rows.start + curve_order(*masses, nodes.log_distance[rows], shifts).astype(int)

    rows = np.concatenate(spread(order, nodes.groups()))
    return nodes.take(rows, np.diff(nodes.offsets), nodes.log_scale)


def _mixtures(full: Estimator, shifts: Shifts, level: int, run: Run) -> tuple[Frames, Mixtures]:
    """Every event's mixture, with a checkpoint after each few thousand."""

    def work(first: int, _: np.random.Generator) -> State:
        run.describe(f"mixtures for {first} of {full.n_events} events")
        events = np.arange(min(_EVENTS_A_STEP, full.n_events - first))
        nodes = along_the_curve(Nodes.join(list(full.events.subsets(first + events))), shifts)
        fit = partial(fit_mixtures, nodes, effort=level + 1)
        parts = spread(fit, np.split(events, range(_CHUNK, len(events), _CHUNK)))
        return _side_by_side([first._asdict() | second._asdict() for first, second in parts])

    firsts = range(0, full.n_events, _EVENTS_A_STEP)
    whole = _side_by_side([run.at(first).once(partial(work, first)) for first in firsts])
    frames = Frames(*(whole[name] for name in Frames._fields))
    mixtures = Mixtures(*(whole[name] for name in Mixtures._fields))
    return frames, mixtures


def _side_by_side(parts: list[State]) -> State:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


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
