"""Make the latent model ready for NUTS, from the particles that found the posterior.

The particles only set coordinates, scales and starting points, which a converged chain forgets.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.guards import check_early
from sirenmdc.inference.kernels.thinning import Shifts, curve_order
from sirenmdc.inference.latent.joint import Data, Joint, Scales, count_terms
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, fit_mixtures
from sirenmdc.inference.latent.smooth import Smoothing
from sirenmdc.inference.latent.survey import survey
from sirenmdc.inference.likelihood.compression import shifts_of, tables_of, thin
from sirenmdc.inference.likelihood.estimator import Estimate, Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import Oversampling, Proposal
from sirenmdc.inference.samplers.nuts import Nuts, Potential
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


class SelectionWeights(NamedTuple):
    """NUTS sees N_exp through a few injections. Its draws are weighted by what all of them give."""

    exact: Target
    approximate: Callable[[Array], Array]  # the term of ln L that has N_exp, as NUTS sees it

    def weigh(self, position: Array) -> tuple[Array, Estimate]:
        prior, full = self.exact.prior, self.exact.likelihood
        estimate = full.selection(prior.points(position))
        return prior.log_marginal(estimate, full.n_events) - self.approximate(position), estimate


@float64
def build(
    full: Estimator, prior: Prior, cloud: Array, outliers: Array, level: int, run: Run, *,
    compressed: bool,
) -> tuple[Joint, Frames, Mixtures, Data]:  # fmt: skip
    """The model near a cloud of particles and its outliers, and its data with unit scales."""
    transport, points = Transport(cloud, prior.box, unbounded=True), prior.points(cloud)
    cell = min(_CELL_AT_10_000_EVENTS * (10_000 / full.n_events) ** 0.25, _MAX_CELL) / 1.6**level
    model = Joint(prior, transport, Smoothing.of(points, cell, full.grid))
    frames, mixtures = _mixtures(
        full, shifts_of(tables_of(points[:8], full.grid)), level, run.at("mixtures")
    )
    budget = 4**level * max(full.n_events, 2048) if compressed else np.inf
    injections = _injections(full, points, prior.points(outliers), budget, run.rng("injections"))
    return model, frames, mixtures, model.data(frames, mixtures, injections)


@float64
def propose(attempt: Attempt, run: Run, *, compressed: bool) -> Proposal:
    """The joint posterior, with finer mixtures, edges and injections at each level."""
    exact, rough, cloud, _, level = attempt
    prior, full, n_events = exact.prior, exact.likelihood, exact.likelihood.n_events

    def find_outliers(rng: np.random.Generator) -> State:
        check_early(exact.evaluate(rng.choice(cloud, 16)).at_unit_rate, full)
        return {"position": _outliers(cloud, rough)}

    outliers = run.at("outliers").once(find_outliers)["position"]
    model, frames, mixtures, plain = build(
        full, prior, cloud, outliers, level, run, compressed=compressed
    )
    transport, points = model.transport, prior.points(cloud)
    run.describe("the score test")

    def fit_count(_: np.random.Generator) -> State:
        missed = np.log(full.selection(points).n_expected) - model.log_count(plain, cloud)
        terms = count_terms(transport.whiten(cloud)[0])
        return {"coefficients": np.linalg.lstsq(terms, missed)[0]}

    corrected = plain._replace(count_correction=run.at("count").once(fit_count)["coefficients"])
    gradient, pool = partial(model.gradient, corrected), _POOL * 3**level
    work = partial(survey, attempt, transport, frames, mixtures, gradient, pool)
    found = run.at("survey").once(work)
    shift, limit = found["mixture_shift"], found["mixture_limit"]
    if not np.all(abs(shift) <= limit):
        raise TooRoughError(
            f"the events' Gaussian mixtures would move the fit by {abs(shift).max():.2f} of "
            "its error; raise pe.samples, or use mc"
        )
    scales = Scales(*(found[name] for name in Scales._fields))

    def approximate(position: Array) -> Array:
        return prior.rate.log_integral(np.exp(model.log_count(corrected, position)), n_events)

    sums = SelectionWeights(exact, approximate)

    def is_astray(position: Array) -> bool:
        return bool(np.any(sums.weigh(position)[0] < -_UNDESERVED))

    def kept(vectors: Array) -> Array:
        return transport.restore(vectors @ scales.hyper.T)[0]

    scaled = corrected._replace(scales=scales.on_device())
    size = len(scales.hyper)
    potential = Potential(model.energy, model.gradient, scaled, kept, size, is_astray)
    sample = Nuts(potential, found["first"], run.at("nuts"))
    sizes = np.bincount(mixtures.sizes)
    diagnostics = Diagnostics(mixture_shift=shift, mixture_limit=limit, mixture_sizes=sizes)
    return Proposal(sample, Oversampling(1.2, 4), sums, None, diagnostics)


def along_the_curve(nodes: Nodes, shifts: Shifts) -> Nodes:
    """With each event's samples in the order of a space-filling curve."""

    def order(rows: slice) -> Array:
        masses = nodes.log_mass_1[rows], nodes.log_mass_2[rows]
        return rows.start + curve_order(*masses, nodes.log_distance[rows], shifts).astype(int)

    rows = np.concatenate(spread(order, nodes.groups()))
    return nodes.take(rows, np.diff(nodes.offsets), nodes.log_scale)


def _mixtures(full: Estimator, shifts: Shifts, level: int, run: Run) -> tuple[Frames, Mixtures]:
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
    return frames, Mixtures(*(field[..., : mixtures.sizes.max(), :] for field in mixtures))


def _side_by_side(parts: list[State]) -> State:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def _outliers(cloud: Array, target: Target) -> Array:
    """Along each axis, a point well outside the particles, and the farthest that a chain can reach.

    Where no injection is left, moving an edge costs nothing. ln L can stay nearly level far out, as
    it does when `m_high` rises.
    """
    transport, axes = Transport(cloud, target.prior.box, unbounded=True), np.eye(cloud.shape[1])
    white = _STEPS_OUT[:, None, None] * np.vstack([axes, -axes])
    position = transport.restore(np.vstack(white))[0]
    floor = np.median(target(cloud[:_LANDMARKS])) - _WITHIN_REACH
    is_reached = (target(position) > floor).reshape(white.shape[:2])
    farthest = np.argmax(_STEPS_OUT[:, None] * is_reached, axis=0)
    near = np.arange(len(farthest))
    return position[np.union1d(near, near + farthest * len(near))]


def _injections(
    full: Estimator, points: Array, outliers: Array, budget: float, rng: np.random.Generator
) -> tuple[Array, ...]:
    chosen = np.vstack([rng.choice(points, _LANDMARKS, replace=False), outliers])
    nodes = thin(full.injections, tables_of(chosen, full.grid), budget, rng).nodes
    return *nodes.coordinates, np.log(
        full.observing_time_yr * nodes.weight + 1e-40
    ) + nodes.log_scale
