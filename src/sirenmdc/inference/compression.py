"""A cheap stand-in for the Monte Carlo estimator, good near a given set of points.

A few samples stand for each event, and a few injections for the campaign. They are picked
systematically along a space-filling curve, more densely where their terms vary among the points,
and weighted by the inverse of their chance. Every sum is then unbiased at every point, and
precise where the points lie. The result is only ever a proposal for the full estimator.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.sums_numba import NumbaSums
from sirenmdc.inference.tables import Tables, build_tables

_FLOOR = 1e-4
"""Of an event's typical integral. Reweighting cannot mend a proposal that is zero."""
_DEFENSIVE = 0.03
_MIN_NODES, _EDGE_NODES = 8, 512
_BITS = 10
_SPREAD = np.sum([(np.arange(2**_BITS) >> bit & 1) << 3 * bit for bit in range(_BITS)], axis=0)


def sort_along_curve(nodes: Nodes) -> None:
    """Put each group in Morton order, in place, so that neighbouring rows are alike."""
    for group in nodes.groups():
        log_mass_1, log_mass_2, log_distance, _ = columns = [x[group] for x in nodes[:4]]
        # Roughly ln(1 + z): the rate changes fastest with the source-frame masses.
        shift = 0.7 * np.log1p(0.2 * np.exp(log_distance))
        axes = np.stack([0.2 * log_distance, log_mass_2 - shift, log_mass_1 - shift])
        axes -= axes.min(axis=1, keepdims=True)
        cells = (axes * ((2**_BITS - 1) / (axes.max() + 1e-6))).astype(np.int16)
        order = np.argsort(_SPREAD[cells[0]] | _SPREAD[cells[1]] << 1 | _SPREAD[cells[2]] << 2)
        for column in columns:
            column[:] = column[order]


def compress(
    full: MonteCarlo, events: Array, points: Array, fineness: float, rng: np.random.Generator
) -> MonteCarlo:
    """For some of the events, as if the others' time had not been observed.

    `fineness` multiplies the number of nodes. The nodes must be sorted along the curve.
    """
    chosen, tables = full.events.subset(events), build_tables(points, full.grid)
    samples, event_sums = thin(chosen, tables, fineness * max(32 * len(events), 20_000), rng)
    injections, found = thin(full.injections, tables, fineness * max(12 * len(events), 12_000), rng)
    per_found = np.divide(event_sums, found, out=np.zeros(event_sums.shape), where=found > 0)
    return MonteCarlo(
        samples,
        injections,
        full.observing_time_yr * len(events) / full.n_events,
        full.total_generated,
        table_size=min(512 * 2 ** int(np.log2(max(fineness, 1)) / 2), full.grid.size),
        floor=_FLOOR * (np.median(per_found, axis=0) + 0.01 * per_found.mean(axis=0)) + 1e-200,
        kernel=full.kernel,
    )


def thin(
    nodes: Nodes, tables: Tables, budget: float, rng: np.random.Generator
) -> tuple[Nodes, Array]:
    """About `budget` nodes that stand for all, and the sum of each whole group at each point."""
    sums = NumbaSums(nodes)
    totals = sums(tables)[0]
    if nodes.size <= budget:
        return nodes, totals
    mean, deviation = sums.shares(tables, totals)
    sensitivity = np.add.reduceat(deviation, nodes.offsets[:-1], dtype=float) + 1e-9
    quotas = np.maximum(budget * sensitivity**0.8 / np.sum(sensitivity**0.8), _MIN_NODES)
    # Such an event is about to move an edge, to where the points say nothing of its nodes.
    quotas[np.mean(totals == 0, axis=0) > 0.9] += _EDGE_NODES
    rows, chances = [], []
    for group, quota, spread in zip(nodes.groups(), quotas, sensitivity, strict=True):
        importance = deviation[group] / spread + mean[group] + _DEFENSIVE / len(mean[group])
        chance = _chances(importance, quota)
        picked = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0))
        rows.append(group.start + picked)
        chances.append(chance[picked])
    thinned = nodes.take(np.concatenate(rows), np.array(list(map(len, rows))), nodes.log_scale)
    weight = (thinned.weight / np.concatenate(chances)).astype(np.float32)
    return thinned._replace(weight=weight), totals


def _chances(importance: Array, quota: float) -> Array:
    """In proportion to the importance, at most 1, and adding up to about the quota."""
    chance = importance
    for _ in range(4):
        chance = chance * (quota / chance.sum())
        if chance.max() <= 1:
            break
        chance = np.minimum(chance, 1)
    return chance
