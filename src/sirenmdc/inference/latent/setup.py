"""Make the latent model ready for NUTS, from the particles that found the posterior.

The particles only set coordinates, scales and starting points, which a converged chain forgets.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numba
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.compression import thin
from sirenmdc.inference.correction import Proposal, Surplus
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, fit_mixtures
from sirenmdc.inference.latent.model import Data, Model, Scales, count_terms
from sirenmdc.inference.latent.smooth import Smoothing
from sirenmdc.inference.latent.survey import survey
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.pilot import Stage
from sirenmdc.inference.run import Run, State
from sirenmdc.inference.samplers.nuts import Nuts, Potential
from sirenmdc.inference.tables import BATCH, build_tables
from sirenmdc.inference.target import FitError, Target
from sirenmdc.inference.transport import Transport

_LEVELS = 3
_POOL = 512
_OUTLYING = 5.0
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
def _prepare(full: MonteCarlo, stage: Stage, level: int, run: Run, *, compressed: bool) -> Proposal:
    prior, n_events = stage.target.prior, full.n_events
    transport, points = Transport(stage.cloud, prior.box, unbounded=True), prior.points(stage.cloud)
    white = transport.whiten(stage.cloud)[0]
    cell = min(_CELL_AT_10_000_EVENTS * (10_000 / n_events) ** 0.25, _MAX_CELL) / 1.6**level
    model = Model(prior, transport, Smoothing.of(points, cell, full.grid))
    frames, mixtures = _mixtures(full, level, run.at("mixtures"))

    run.describe("the score test")
    steps = _OUTLYING * np.eye(white.shape[1])
    outliers = transport.restore(np.vstack([steps, -steps]))[0]
    budget = 4**level * max(n_events, 2048) if compressed else np.inf
    unit = Scales(
        np.eye(white.shape[1]), np.zeros((3, n_events)), np.eye(3)[..., None].repeat(n_events, 2)
    )
    data = Data(
        jax.tree.map(_single, frames),
        _single(mixtures.polynomials()),
        _injections(full, points, prior.points(outliers), budget, run.rng("injections")),
        np.zeros(count_terms(white[:1]).shape[1]),
        jax.device_put(model.smoothing.kernel()),
        _on_device(unit),
    )
    gradient = jax.jit(jax.value_and_grad(model.energy, argnums=1, has_aux=True))

    @float64
    def log_count(rows: Array) -> Array:
        hyper = np.linalg.solve(data.scales.hyper, rows.T).T
        return np.array([gradient(data, np.pad(one, (0, 3 * n_events)))[0][1][0] for one in hyper])

    def fit_count(_: np.random.Generator) -> State:
        missed = np.log(full.selection(points).n_expected) - log_count(white)
        return {"coefficients": np.linalg.lstsq(count_terms(white), missed)[0]}

    data = data._replace(count_correction=run.at("count").once(fit_count)["coefficients"])
    work = partial(
        survey, full, stage, transport, frames, mixtures, partial(gradient, data), _POOL * 3**level
    )
    found = run.at("survey").once(work)
    scales = Scales(*(found[name] for name in Scales._fields))
    data = data._replace(scales=_on_device(scales))

    def approximate(position: Array) -> Array:
        return prior.rate.log_integral(np.exp(log_count(transport.whiten(position)[0])), n_events)

    def kept(vectors: Array) -> Array:
        return transport.restore(vectors @ scales.hyper.T)[0]

    potential = Potential(model.energy, gradient, data, kept, white.shape[1])
    sample = Nuts(potential, found["first"], numba.get_num_threads(), run.at("nuts"))
    diagnostics = {name: found[name] for name in ("mixture_shift", "mixture_limit")}
    diagnostics["mixture_sizes"] = np.bincount(mixtures.sizes)
    exact = Target(prior, full.selection, n_events, run)
    return Proposal(stage.cloud, sample, approximate, exact, Surplus(1.2, 4), diagnostics)


def _single(values: Array) -> Array:
    return jax.device_put(np.ascontiguousarray(values, np.float32))


def _on_device(scales: Scales) -> Scales:
    return Scales(jax.device_put(scales.hyper), _single(scales.centre), _single(scales.axes))


def _mixtures(full: MonteCarlo, level: int, run: Run) -> tuple[Frames, Mixtures]:
    fit = partial(fit_mixtures, full.events, max_size=4 * (level + 1), steps=25 * (level + 1))

    def work(first: int, _: np.random.Generator) -> State:
        run.describe(f"mixtures for {first} of {full.n_events} events")
        events = np.arange(first, min(first + _EVENTS_A_STEP, full.n_events))
        with ThreadPoolExecutor(numba.get_num_threads()) as pool:
            parts = pool.map(fit, np.split(events, range(_CHUNK, len(events), _CHUNK)))
            return _side_by_side([first._asdict() | second._asdict() for first, second in parts])

    firsts = range(0, full.n_events, _EVENTS_A_STEP)
    whole = _side_by_side([run.at(first).once(partial(work, first)) for first in firsts])
    frames = Frames(*(whole[name] for name in Frames._fields))
    mixtures = Mixtures(*(whole[name] for name in Mixtures._fields))
    return frames, Mixtures(*(field[..., : mixtures.sizes.max(), :] for field in mixtures))


def _side_by_side(parts: list[State]) -> State:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def _injections(
    full: MonteCarlo, points: Array, outliers: Array, budget: float, rng: np.random.Generator
) -> tuple:
    """Good at the outliers too. Where injections are missing, moving an edge would cost nothing."""
    chosen = np.vstack([rng.choice(points, BATCH, replace=False), outliers])
    tables = build_tables(chosen, full.grid)
    nodes = thin(full.injections, tables, budget, rng)[0]
    log_weight = np.log(full.observing_time_yr * nodes.weight + 1e-40) + nodes.log_scale
    return tuple(map(_single, (*nodes[:3], log_weight)))
