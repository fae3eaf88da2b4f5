"""Make the latent model ready for NUTS, from the particles that found the posterior.

The particles only set coordinates, scales and starting points, which a converged chain forgets.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.latent.joint import Data, Joint, Scales, count_terms
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, fit_mixtures
from sirenmdc.inference.latent.smooth import Smoothing
from sirenmdc.inference.latent.survey import survey
from sirenmdc.inference.likelihood.compression import thin
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import BATCH, build_tables
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import Proposal, Surplus
from sirenmdc.inference.samplers.nuts import Nuts, Potential
from sirenmdc.inference.samplers.transport import Transport
from sirenmdc.inference.search import Stage
from sirenmdc.inference.target import FitError, Target
from sirenmdc.threads import spread

_LEVELS = 3
_POOL = 512
_STEPS_OUT, _WITHIN_REACH = np.array([5, 10, 20, 40]), 50.0
"""In deviations; and the fall in ln L past which no chain will go."""
_UNDESERVED = 5.0
"""In ln L."""
_CELL_AT_10_000_EVENTS, _MAX_CELL = 0.005, 0.012
_CHUNK, _EVENTS_A_STEP = 32, 2048


def proposals(full: MonteCarlo, stage: Stage, run: Run, *, compressed: bool) -> Iterator[Proposal]:
    """Those that pass the score test, with ever finer mixtures, edges and injections."""
    for level in range(_LEVELS):
        proposal = _prepare(full, stage, level, run.at(level), compressed=compressed)
        shift, limit = (proposal.diagnostics[name] for name in ("mixture_shift", "mixture_limit"))
        if np.all(abs(shift) <= limit):
            yield proposal
        elif level == _LEVELS - 1:
            raise FitError(
                f"the events' Gaussian mixtures would move the fit by {abs(shift).max():.2f} of "
                "its error; raise pe.samples, or use mc"
            )


@float64
def build(
    full: MonteCarlo, prior: Prior, cloud: Array, outliers: Array, level: int, run: Run, *,
    compressed: bool,
) -> tuple[Joint, Frames, Mixtures, Data]:  # fmt: skip
    """The model near a cloud of particles and its outliers, and its data with unit scales."""
    transport, points = Transport(cloud, prior.box, unbounded=True), prior.points(cloud)
    cell = min(_CELL_AT_10_000_EVENTS * (10_000 / full.n_events) ** 0.25, _MAX_CELL) / 1.6**level
    model = Joint(prior, transport, Smoothing.of(points, cell, full.grid))
    frames, mixtures = _mixtures(full, level, run.at("mixtures"))
    budget = 4**level * max(full.n_events, 2048) if compressed else np.inf
    injections = _injections(full, points, prior.points(outliers), budget, run.rng("injections"))
    return model, frames, mixtures, model.data(frames, mixtures, injections)


@float64
def _prepare(full: MonteCarlo, stage: Stage, level: int, run: Run, *, compressed: bool) -> Proposal:
    prior, n_events = stage.target.prior, full.n_events
    outliers = run.at("outliers").once(lambda _: {"position": _outliers(stage)})["position"]
    model, frames, mixtures, plain = build(
        full, prior, stage.cloud, outliers, level, run, compressed=compressed
    )
    transport, points = model.transport, prior.points(stage.cloud)
    run.describe("the score test")

    def fit_count(_: np.random.Generator) -> State:
        missed = np.log(full.selection(points).n_expected) - model.log_count(plain, stage.cloud)
        terms = count_terms(transport.whiten(stage.cloud)[0])
        return {"coefficients": np.linalg.lstsq(terms, missed)[0]}

    corrected = plain._replace(count_correction=run.at("count").once(fit_count)["coefficients"])
    gradient, pool = partial(model.gradient, corrected), _POOL * 3**level
    work = partial(survey, full, stage, transport, frames, mixtures, gradient, pool)
    found = run.at("survey").once(work)
    scales = Scales(*(found[name] for name in Scales._fields))

    def approximate(position: Array) -> Array:
        return prior.rate.log_integral(np.exp(model.log_count(corrected, position)), n_events)

    exact = Target(prior, full.selection, n_events, run)

    def is_astray(position: Array) -> bool:
        return bool(np.any(approximate(position) - exact.log_likelihood(position) > _UNDESERVED))

    def kept(vectors: Array) -> Array:
        return transport.restore(vectors @ scales.hyper.T)[0]

    scaled = corrected._replace(scales=scales.on_device())
    size = len(scales.hyper)
    potential = Potential(model.energy, model.gradient, scaled, kept, size, is_astray)
    sample = Nuts(potential, found["first"], run.at("nuts"))
    diagnostics = {name: found[name] for name in ("mixture_shift", "mixture_limit")}
    diagnostics["mixture_sizes"] = np.bincount(mixtures.sizes)
    return Proposal(stage.cloud, sample, approximate, exact, Surplus(1.2, 4), diagnostics)


def _mixtures(full: MonteCarlo, level: int, run: Run) -> tuple[Frames, Mixtures]:
    def work(first: int, _: np.random.Generator) -> State:
        run.describe(f"mixtures for {first} of {full.n_events} events")
        events = np.arange(min(_EVENTS_A_STEP, full.n_events - first))
        nodes = Nodes.join(list(full.events.sorted_subsets(first + events)))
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


def _outliers(stage: Stage) -> Array:
    """Along each axis, a point well outside the particles, and the farthest that a chain can reach.

    Where no injection is left, moving an edge costs nothing. ln L can stay nearly level far out, as
    it does when `m_high` rises.
    """
    cloud, _, target = stage
    transport, axes = Transport(cloud, target.prior.box, unbounded=True), np.eye(cloud.shape[1])
    white = _STEPS_OUT[:, None, None] * np.vstack([axes, -axes])
    position = transport.restore(np.vstack(white))[0]
    floor = np.median(target(cloud[:BATCH])) - _WITHIN_REACH
    is_reached = (target(position) > floor).reshape(white.shape[:2])
    farthest = np.argmax(_STEPS_OUT[:, None] * is_reached, axis=0)
    near = np.arange(len(farthest))
    return position[np.union1d(near, near + farthest * len(near))]


def _injections(
    full: MonteCarlo, points: Array, outliers: Array, budget: float, rng: np.random.Generator
) -> tuple[Array, ...]:
    chosen = np.vstack([rng.choice(points, BATCH, replace=False), outliers])
    nodes = thin(full.injections, build_tables(chosen, full.grid), budget, rng)[0]
    return *nodes[:3], np.log(full.observing_time_yr * nodes.weight + 1e-40) + nodes.log_scale
