"""Sums of weight * rate over nodes, as fused loops for CPUs."""

import numpy as np
from numba import njit, prange

from sirenmdc.arrays import Array
from sirenmdc.inference.lookups_numba import FAST, RUN, for_loops, scratch, weigh
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.tables import Tables

_RUNS_A_TASK = 4
"""Each point's cells stay in the cache over that many runs, and the nodes over all the points."""


class NumbaSums:
    """The nodes are read in runs of one length, and summed in the pieces that groups cut off."""

    def __init__(self, nodes: Nodes) -> None:
        runs = np.append(np.arange(0, nodes.size, RUN), nodes.size)
        pieces = np.union1d(runs, nodes.offsets)
        self._columns, self._cuts = nodes[:4], (pieces, np.searchsorted(pieces, runs))
        self._first_piece = np.searchsorted(pieces, nodes.offsets)

    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        sums = _sums(self._columns, *self._cuts, for_loops(tables, tables.distance[:, 1]))
        return tables.in_units(np.add.reduceat(sums, self._first_piece[:-1]).T)

    def shares(self, tables: Tables, totals: Array) -> tuple[Array, Array]:
        """Each node's share of its group's total: the mean and the deviation over the points."""
        scaled = totals.T / tables.unit
        inverse = np.divide(1, scaled, out=np.zeros(scaled.shape), where=scaled > 1e-300)
        inverse = inverse.repeat(np.diff(self._first_piece), axis=0)
        return _shares(self._columns, *self._cuts, for_loops(tables, tables.distance[:, 1]), inverse)


@njit(**FAST)
def _piece_sums(weight: Array, rate: Array) -> tuple[float, float]:
    total, square = 0.0, 0.0
    for i in range(len(weight)):
        term = weight[i] * rate[i]
        total += term
        square += term * term
    return total, square


@njit(cache=True, parallel=True)
def _sums(columns: tuple, pieces: Array, firsts: Array, tables: tuple) -> Array:
    """`firsts` has the first piece of each run."""
    n_runs, n_points = len(firsts) - 1, len(tables[0])
    out = np.empty((len(pieces) - 1, n_points, 2))
    for task in prange(-(-n_runs // _RUNS_A_TASK)):
        room, weight, rate = scratch(), np.empty(RUN), np.empty(RUN, np.float32)
        for point in range(n_points):
            for r in range(task * _RUNS_A_TASK, min((task + 1) * _RUNS_A_TASK, n_runs)):
                start = r * RUN
                weigh(columns, start, pieces[firsts[r + 1]], tables, point, room, weight, rate)
                for k in range(firsts[r], firsts[r + 1]):
                    a, b = pieces[k] - start, pieces[k + 1] - start
                    out[k, point, 0], out[k, point, 1] = _piece_sums(weight[a:b], rate[a:b])
    return out


@njit(**FAST)
def _add_shares(weight: Array, rate: Array, factor: float, total: Array, square: Array) -> None:
    for i in range(len(weight)):
        share = weight[i] * rate[i] * factor
        total[i] += share
        square[i] += share * share


@njit(cache=True, parallel=True, error_model="numpy")
def _shares(
    columns: tuple, pieces: Array, firsts: Array, tables: tuple, inverse: Array
) -> tuple[Array, Array]:
    n_points = len(tables[0])
    mean, deviation = np.empty(pieces[-1], np.float32), np.empty(pieces[-1], np.float32)
    for r in prange(len(firsts) - 1):
        room, weight, rate = scratch(), np.empty(RUN), np.empty(RUN, np.float32)
        start, stop, total, square = r * RUN, pieces[firsts[r + 1]], np.zeros(RUN), np.zeros(RUN)
        for point in range(n_points):
            weigh(columns, start, stop, tables, point, room, weight, rate)
            for k in range(firsts[r], firsts[r + 1]):
                a, b = pieces[k] - start, pieces[k + 1] - start
                _add_shares(weight[a:b], rate[a:b], inverse[k, point], total[a:b], square[a:b])
        for i in range(stop - start):
            mean[start + i] = total[i] / n_points
            variance = square[i] / n_points - (total[i] / n_points) ** 2
            deviation[start + i] = np.sqrt(max(variance, 0.0))
    return mean, deviation
