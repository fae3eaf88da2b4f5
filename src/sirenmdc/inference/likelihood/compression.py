"""A cheap stand-in for the Monte Carlo estimator, good near a given set of points.

A few samples stand for each event, and a few injections for the campaign. They are picked
systematically along a space-filling curve, more densely where their terms vary among the points,
and weighted by the inverse of their chance. Every sum is then unbiased at every point, and
precise where the points lie. The result is only ever a proposal for the full estimator.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.sums_numba import NumbaSums
from sirenmdc.inference.likelihood.blocks import Blocks
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Tables, build_tables

_FLOOR = 1e-4
"""Of an event's typical integral. Reweighting cannot mend a proposal that is zero."""
_DEFENSIVE = 0.03
_MIN_NODES, _EDGE_NODES = 8, 512


def compress(
    full: MonteCarlo, events: Array, points: Array, fineness: float, rng: np.random.Generator
) -> MonteCarlo:
    """For some of the events, as if the others' time had not been observed.

    `fineness` multiplies the number of nodes.
    """
    tables, each = build_tables(points, full.grid), fineness * max(32, 12_000 / len(events))
    blocks = full.events.sorted_subsets(events)
    parts, sums = zip(*(thin(one, tables, each * one.n_groups, rng) for one in blocks), strict=True)
    samples, event_sums = Blocks.whole(Nodes.join(parts)), np.hstack(sums)
    injections, found = thin(full.injections, tables, fineness * max(12 * len(events), 8000), rng)
    per_found = np.divide(event_sums, found, out=np.zeros(event_sums.shape), where=found > 0)
    return MonteCarlo(
        samples,
        injections,
        full.observing_time_yr * len(events) / full.n_events,
        full.total_generated,
        full.grid.model,
        table_size=min(512 * 2 ** int(np.log2(max(fineness, 1)) / 2), full.grid.size),
        floor=_FLOOR * (np.median(per_found, axis=0) + 0.01 * per_found.mean(axis=0)) + 1e-200,
        kernel=full.kernel,
    )


def thin(
    nodes: Nodes, tables: Tables, budget: float, rng: np.random.Generator
) -> tuple[Nodes, Array]:
    """About `budget` of the sorted nodes to stand for all, and each group's sum at each point."""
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
