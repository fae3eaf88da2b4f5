"""Sums of weight * rate over nodes, as fused loops for CPUs."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.lookups_numba import RUN, fast, for_loops, scratch, weigh
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Tables
from sirenmdc.threads import over_range

INLINED = "0caa21a8ef51"
"""A hash of what is compiled in from other files, which numba's cache does not watch."""
_RUNS_AT_ONCE = 4
"""Each point's cells stay in the cache over that many runs, and the nodes over all the points."""


class NumbaSums:
    """The nodes are read in runs of one length, and summed in the pieces that groups cut off."""

    def __init__(self, nodes: Nodes) -> None:
        runs = np.append(np.arange(0, nodes.size, RUN), nodes.size)
        pieces = np.union1d(runs, nodes.offsets)
        self._layout = nodes[:4], pieces, np.searchsorted(pieces, runs)
        self._first_piece: Array = np.searchsorted(pieces, nodes.offsets)
        self._n_runs = len(runs) - 1

    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        sums = np.empty((self._first_piece[-1], len(tables.unit), 2))
        self._fill(_sums, tables, sums)
        return tables.in_units(np.add.reduceat(sums, self._first_piece[:-1]).T)

    def shares(self, tables: Tables, totals: Array) -> tuple[Array, Array]:
        """Each node's share of its group's total: the mean and the deviation over the points."""
        scaled = totals.T / tables.unit
        inverse = np.divide(1, scaled, out=np.zeros(scaled.shape), where=scaled > 1e-300)
        mean, deviation = np.empty((2, self._layout[1][-1]), np.float32)
        self._fill(_shares, tables, inverse.repeat(np.diff(self._first_piece), 0), mean, deviation)
        return mean, deviation

    def _fill(self, loop: Callable[..., None], tables: Tables, *arrays: Array) -> None:
        loops = for_loops(tables, tables.distance[:, 1])
        over_range(partial(loop, *self._layout, loops, *arrays), self._n_runs)


@fast
def _piece_sums(weight: Array, rate: Array) -> tuple[float, float]:
    total, square = 0.0, 0.0
    for i in range(len(weight)):
        term = weight[i] * rate[i]
        total += term
        square += term * term
    return total, square


@njit(cache=True, nogil=True)
def _sums(
    columns: tuple, pieces: Array, firsts: Array, tables: tuple, out: Array, first: int, stop: int
) -> None:
    """Over a range of runs. `firsts` has the first piece of each run."""
    room, weight, rate = scratch(), np.empty(RUN), np.empty(RUN, np.float32)
    for leader in range(first, stop, _RUNS_AT_ONCE):
        for point in range(len(tables[0])):
            for r in range(leader, min(leader + _RUNS_AT_ONCE, stop)):
                start = r * RUN
                weigh(columns, start, pieces[firsts[r + 1]], tables, point, room, weight, rate)
                for k in range(firsts[r], firsts[r + 1]):
                    a, b = pieces[k] - start, pieces[k + 1] - start
                    out[k, point, 0], out[k, point, 1] = _piece_sums(weight[a:b], rate[a:b])


@fast
def _add_shares(weight: Array, rate: Array, factor: float, total: Array, square: Array) -> None:
    for i in range(len(weight)):
        share = weight[i] * rate[i] * factor
        total[i] += share
        square[i] += share * share


@njit(cache=True, nogil=True, error_model="numpy")
def _shares(
    columns: tuple, pieces: Array, firsts: Array, tables: tuple, inverse: Array, mean: Array,
    deviation: Array, first: int, stop: int,
) -> None:  # fmt: skip
    n_points = len(tables[0])
    room, weight, rate = scratch(), np.empty(RUN), np.empty(RUN, np.float32)
    for r in range(first, stop):
        start, end, total, square = r * RUN, pieces[firsts[r + 1]], np.zeros(RUN), np.zeros(RUN)
        for point in range(n_points):
            weigh(columns, start, end, tables, point, room, weight, rate)
            for k in range(firsts[r], firsts[r + 1]):
                a, b = pieces[k] - start, pieces[k + 1] - start
                _add_shares(weight[a:b], rate[a:b], inverse[k, point], total[a:b], square[a:b])
        for i in range(end - start):
            mean[start + i] = total[i] / n_points
            variance = square[i] / n_points - (total[i] / n_points) ** 2
            deviation[start + i] = np.sqrt(max(variance, 0.0))
