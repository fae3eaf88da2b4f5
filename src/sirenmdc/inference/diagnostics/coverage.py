"""Do the injections reach everywhere that the events lie, under the fitted population?

Where there are events but no injections, the sum for the expected number of detections (Eq. 7 of
the study) counts nothing, and the fit can put any rate there at no cost. The injections' effective
number cannot see this, since it knows only the injections that exist.

An event's samples are weighted by the fitted population, and so a long tail that the population
rules out needs no injections.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sirenmdc.arrays import Array
from sirenmdc.inference.diagnostics.weighing import shares
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.inference.target import FitError
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM
from sirenmdc.models.population import Population
from sirenmdc.models.propagation import Propagation
from sirenmdc.models.registry import Model

_DRAWS = 4
_MOST_INJECTIONS = 2_000_000
_MOST_WEIGHED_INJECTIONS = 200_000
_MOST_NODES = 400_000
_BINS = 2048
_CELL = 0.1
"""The side of a cell, in the logs of the two masses and the distance."""
_FAR = 3.0
"""In units of the injections' own spacing. One event that lies so far from them fails the fit."""
_CHANCE_AT_AN_END, _CHANCE_INSIDE = 1e-4, 1e-7
"""The injections have a dozen ends, and thousands of gaps between them."""
_PLANCK = Cosmology(FlatLCDM(67.7, 0.31), Propagation())
"""Campaigns often end at a source-frame mass, in about this cosmology."""


class _Region(NamedTuple):
    """A place that has no injection."""

    where: str
    holds: Array  # for each of the events' samples, whether it lies there
    limit: float  # the chance below which the events there fail the fit


def check_coverage(
    events: Blocks, injections: Nodes, model: Model, points: Array, names: Sequence[str]
) -> None:
    """Raise `FitError` unless the injections cover the events, whose samples may be thinned."""
    most = max(32, _MOST_NODES // len(names))
    nodes = Nodes.join([block.abridged(most) for block in events])
    step = -(-injections.size // _MOST_INJECTIONS)
    sampled, found = (
        np.array(nodes.coordinates),
        np.array([x[::step] for x in injections.coordinates]),
    )
    gaps = _gaps(sampled, found)
    regions = [_Region("", gaps > 1, _CHANCE_INSIDE), *_empty_ranges(sampled, found)]

    # Weighing is the costly part, and only the events that reach such a place need it.
    is_outside = np.any([region.holds for region in regions], axis=0)
    exposed = np.flatnonzero(np.logical_or.reduceat(is_outside, nodes.offsets[:-1]))
    if not len(exposed):
        return
    rows = np.repeat(np.isin(np.arange(nodes.n_groups), exposed), np.diff(nodes.offsets))
    nodes = nodes.subset(exposed)
    draws = points[np.linspace(0, len(points) - 1, _DRAWS).astype(int)]
    populations = [Population.of(point, model) for point in draws]
    share = np.mean([shares(nodes, one) for one in populations], axis=0)
    where, holds, limit = max(regions, key=lambda region: share @ region.holds[rows])
    uncovered = share * holds[rows]
    # sqrt(N) / 4 of N events move the rate by a quarter of its error.
    is_harmless = uncovered.sum() <= max(2.5, np.sqrt(len(names)) / 4)
    if is_harmless or _chance(nodes, uncovered, injections, populations, len(names)) > limit:
        where, uncovered = "", share * (gaps[rows] > _FAR)
        if np.add.reduceat(uncovered, nodes.offsets[:-1]).max() < 0.9:
            return
    weights = np.add.reduceat(uncovered, nodes.offsets[:-1])
    worst = ", ".join(names[exposed[i]] for i in np.argsort(-weights)[:3] if weights[i] > 0.05)
    raise FitError(
        f"the injections do not cover the events: under the fitted population, {weights.sum():.1f} "
        f"of the {len(names)} events lie where there is no injection{where}"
        f"{worst and f' (most of all {worst})'}; give injections that reach there, or if such "
        "events are not of this population, remove them"
    )


def _chance(
    nodes: Nodes, uncovered: Array, injections: Nodes, populations: list[Population], n_events: int
) -> float:
    """Return the chance that sound injections leave this weight, given for each node, in a gap.

    Where each injection stands for r events, k events fall between two of them with the
    probability (r / (1 + r))^k. r is taken from the weightiest of those nearest to the gap.
    """
    found = injections.abridged(_MOST_WEIGHED_INJECTIONS)
    share = np.mean([shares(found, one) for one in populations], axis=0)
    inside = np.flatnonzero(uncovered)
    inside = inside[:: 1 + len(inside) // 2000]
    tree = KDTree(np.transpose(found.coordinates), balanced_tree=False)
    nearest = tree.query(np.transpose(nodes.coordinates)[inside], min(4, found.size))[1]
    heaviest = share[nearest].reshape(len(inside), -1).max(axis=1)
    stands_for = n_events * np.average(heaviest, weights=uncovered[inside])
    return float((stands_for / (1 + stands_for)) ** uncovered.sum())


def _empty_ranges(sampled: Array, found: Array) -> Iterator[_Region]:
    """Yield which samples lie in each range of one quantity that holds no injection.

    This sees the sharp edges at which campaigns are usually cut. Only the two ends and the inner
    range with the most samples are given, each with the words that say where it is.
    """
    for (quantity, ours), (_, theirs) in zip(_axes(sampled), _axes(found), strict=True):
        low, high = float(theirs.min()), float(theirs.max())
        for side, end, holds in ("below", low, ours < low), ("above", high, ours > high):
            words = quantity.format(f"{side} {np.exp(end):.3g}")
            yield _Region(f", at {words}", holds, _CHANCE_AT_AN_END)
        scale = (_BINS - 1) / (high - low + 1e-6)
        is_full = np.bincount(((theirs - low) * scale).astype(int), minlength=_BINS) > 0
        bins = ((np.clip(ours, low, high) - low) * scale).astype(int)
        # Empty bins that follow one another have the same number of full bins before them.
        ranges = np.where(is_full, 0, np.cumsum(is_full))
        fullest = np.bincount(ranges[bins], minlength=2)[1:].argmax() + 1
        if len(empty := np.flatnonzero(ranges == fullest)):
            start, end = np.exp(low + np.array([empty[0], empty[-1] + 1]) / scale)
            words = quantity.format(f"of {start:.3g} to {end:.3g}")
            yield _Region(f", at {words}", ranges[bins] == fullest, _CHANCE_INSIDE)


def _axes(logs: Array) -> Iterator[tuple[str, Array]]:
    log_mass_1, log_mass_2, log_distance = logs
    yield "a distance {} Gpc", log_distance
    yield "a detector-frame m1 {}", log_mass_1
    yield "a detector-frame m2 {}", log_mass_2
    yield "a mass ratio {}", log_mass_2 - log_mass_1
    knots = np.arange(-500, 700) / 100
    log_stretch = np.log1p(_PLANCK.redshift(np.exp(knots))).astype(np.float32)
    log_stretch = log_stretch.take((100 * log_distance + 500.5).astype(int), mode="clip")
    yield "a source-frame m1 {}", log_mass_1 - log_stretch
    yield "a source-frame m2 {}", log_mass_2 - log_stretch


def _gaps(sampled: Array, found: Array) -> Array:
    """Return how far each sample is from the injections, in units of their own spacing there.

    Each cell that holds an injection is the centre of a ball that reaches its eighth nearest such
    cell. The union of those balls estimates where the injections can lie, whatever its shape, and
    is wide where they are sparse. A result above 1 is outside all the balls.
    """
    low = np.minimum(sampled.min(axis=1), found.min(axis=1))[:, None]
    ours, theirs = (((x - low) / _CELL).astype(np.int32) for x in (sampled, found))
    shape = np.maximum(ours.max(axis=1), theirs.max(axis=1)) + 1
    cells = np.unique(np.ravel_multi_index(tuple(theirs), shape))
    wanted, inverse = np.unique(np.ravel_multi_index(tuple(ours), shape), return_inverse=True)
    gaps, is_empty = np.zeros(len(wanted)), ~np.isin(wanted, cells)
    if is_empty.any() and len(cells) > 32:
        tree = KDTree(np.transpose(np.unravel_index(cells, shape)), balanced_tree=False)
        distances, nearest = tree.query(np.transpose(np.unravel_index(wanted[is_empty], shape)), 32)
        near, place = np.unique(nearest, return_inverse=True)
        radii = tree.query(tree.data[near], [9])[0][:, 0]
        gaps[is_empty] = np.min(distances / radii[place].reshape(nearest.shape), axis=1)
    return gaps[inverse]
