"""What one universe's events say of the measurement model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sirenmdc.arrays import Array
from sirenmdc.audit.scores import Audited
from sirenmdc.audit.universe import Universe, simulate
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import COORDINATES, Injections
from sirenmdc.io.injections import read_injections
from sirenmdc.randomness import generator
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.strain.sites import sky_axes

_OTHERS = ("iota", "chi_1", "chi_2", "theta", "phi")
RANKED = (*COORDINATES, "snr", *_OTHERS)
"""The last five only under a model that samples them."""
MIN_EVENTS = 200
_SCORED_SAMPLES, _SCORED_EVENTS = 64, 2048
_NEAR_M_HIGH, _FEWEST_NEAR = (0.6, 0.8), 5
_CHUNK = 2**19


class EventEvidence(NamedTuple):
    """One row for each event."""

    sample_scores: Array
    true_scores: Array
    ranks: Array  # of `RANKED`
    m_high_rank: Array  # one value for the universe, or none if its events do not show m_high


def examine(
    audited: Audited,
    config: Config,
    response_file: Path,
    injections_file: Path,
    index: int,
    distance_error: float = 0.0,
    loses_sky_mode: bool = False,
) -> EventEvidence:
    """`distance_error` plants a fault: the samples' distances are off by that fraction.

    `loses_sky_mode` plants another: each event keeps only the samples of its main mode on the sky.
    """
    response, rng = Response.read(response_file), generator(config.seed, "audit", index)
    universe = simulate(audited.population, config, response, index)
    if len(universe.observed_snr) < MIN_EVENTS:
        raise UserError(f"an audit needs {MIN_EVENTS} events or more; raise observing_time_yr")
    universe.events.samples.luminosity_distance[:] *= 1 + distance_error
    if loses_sky_mode:
        _lose_sky_modes(universe, rng)
    truth = np.column_stack(universe.arrivals.sources.coordinates)
    if audited.lensing_scale:
        truth[:, 2] = universe.arrivals.true_distance
    samples = audited.at_true_distances(universe.events.samples)
    columns = [column.reshape(len(truth), -1) for column in samples]
    names = _OTHERS if universe.others else ()
    columns += [universe.others[name] for name in names]
    true_values = np.column_stack([truth, *(getattr(universe.arrivals.sources, k) for k in names)])
    step = max(1, _CHUNK // config.pe.samples)
    parts = [
        _from_samples(audited, [c[i : i + step] for c in columns], true_values[i : i + step], rng)
        for i in range(0, len(truth), step)
    ]
    chosen, ranks = map(np.concatenate, zip(*parts, strict=True))
    sample_scores = [
        audited.scores(group.reshape(-1, 3)).reshape(*group.shape[:2], -1).mean(axis=1)
        for group in np.array_split(chosen, -(-len(chosen) // _SCORED_EVENTS))
    ]
    ranks = np.insert(ranks, 3, _snr_ranks(universe, response, config.snr_cuts[0]), axis=1)
    m_high_rank = []
    if _shows_m_high(audited, truth):
        injections = read_injections(injections_file, config.snr_cuts[0])
        m_high_rank.append(_m_high_rank(audited, universe, injections, config.bounds["m_high"]))
    true_scores = audited.scores(truth)
    return EventEvidence(np.vstack(sample_scores), true_scores, ranks, np.array(m_high_rank))


def _lose_sky_modes(universe: Universe, rng: np.random.Generator) -> None:
    """Replace the samples in the half of the sky that faces away from their mean with others."""
    columns = [column.reshape(len(universe.observed_snr), -1) for column in universe.events.samples]
    for row, place in enumerate(zip(universe.others["theta"], universe.others["phi"], strict=True)):
        directions = sky_axes(*place)[0]
        is_lost = directions @ directions.mean(axis=0) < 0
        copied = rng.choice(np.flatnonzero(~is_lost), is_lost.sum())
        for column in [*columns, *universe.others.values()]:
            column[row, is_lost] = column[row, copied]


def _snr_ranks(universe: Universe, response: Response, cut: float) -> Array:
    """Return each observed S/N's rank among those above the cut, given its source's coordinates."""
    ranks, (sources, _, heard) = np.empty_like(universe.observed_snr), universe.arrivals
    for rows, density in response.snr_density.by_pattern(heard, len(ranks)):
        some = sources.take(rows)
        place = some.total_mass, some.delta, some.luminosity_distance
        above = [density.survival(snr, *place) for snr in (universe.observed_snr[rows], cut)]
        ranks[rows] = 1 - above[0] / np.maximum(above[1], 1e-300)
    return ranks


def _from_samples(
    audited: Audited, columns: list[Array], truth: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A few of each event's samples, and its true values' ranks, reweighted to the population.

    The `columns` are those of `Draws`, and then any other parameters that are to be ranked.
    """
    samples = np.stack(columns, axis=-1, dtype=float)
    n_events, size, _ = samples.shape
    coordinates = samples[..., :3]
    weight = audited.rate(coordinates.reshape(-1, 3)).reshape(n_events, size) / np.exp(
        samples[..., 3]
    )
    weight += 1e-300
    weight /= weight.sum(axis=1, keepdims=True)
    below = np.einsum("es,esk->ek", weight, np.delete(samples, 3, axis=-1) < truth[:, None])
    # The truth counts as one more sample, at a random place within its own share.
    share = np.sum(weight**2, axis=1, keepdims=True)
    ranks = (below + share * rng.random(below.shape)) / (1 + share)

    marks = (np.arange(_SCORED_SAMPLES) + rng.random((n_events, 1))) / _SCORED_SAMPLES
    picked = np.searchsorted(np.cumsum(weight), marks + np.arange(n_events)[:, None])
    chosen = coordinates.reshape(-1, 3)[np.minimum(picked.ravel(), n_events * size - 1)]
    return chosen.reshape(n_events, -1, 3), ranks


def _shows_m_high(audited: Audited, sources: Array) -> bool:
    """Whether the model has an m_high, and the spectrum reaches it with enough events to show it.

    The count stops short of m_high, so that it does not select on the events that set the rank.
    """
    if "m_high" not in audited.point:
        return False
    stretch = 1 + audited.population.cosmology.redshift(sources[:, 2])
    near, _ = np.histogram(sources[:, 0] / stretch / audited.point["m_high"], _NEAR_M_HIGH)
    return bool(near[0] >= _FEWEST_NEAR)


def _m_high_rank(
    audited: Audited, universe: Universe, injections: Injections, prior: tuple
) -> float:
    """Of the true m_high in its posterior, with every other parameter at its true value.

    m_high is near enough a location parameter for this rank to be uniform at a fixed truth.
    """
    point, model, lensing_scale = audited
    step = np.sinh(np.linspace(-3, 4.2, 64)) / 40
    grid = np.unique(np.clip(point["m_high"] * np.exp(step), *prior))
    points = np.array([[(dict(point) | {"m_high": m})[name] for name in model.names] for m in grid])
    events = universe.events._replace(lensing_scale=lensing_scale)
    likelihood = MonteCarlo.of(events, injections, model=model)
    density = softmax(likelihood(points).log_likelihood)
    cumulative = np.r_[0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid))]
    return float(np.interp(point["m_high"], grid, cumulative / cumulative[-1]))
