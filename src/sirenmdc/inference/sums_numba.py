"""Sums of weight * rate over nodes, as fused loops for CPUs."""

import numpy as np
from numba import njit, prange

from sirenmdc.arrays import Array, Scalar
from sirenmdc.inference.lookups_numba import FAST, at_point, for_loops, look_up, mass_weight, rows
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.tables import Tables

_RUN = 8192
"""Nodes that stay in the cache while every point of a batch goes over them."""


class NumbaSums:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._runs, self._group = nodes.runs(_RUN)
        self._first_run = np.searchsorted(self._group, np.arange(nodes.n_groups))

    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        sums = _sums(self._nodes[:4], self._runs, for_loops(tables))
        if len(self._group) > len(self._first_run):
            sums = np.add.reduceat(sums, self._first_run)
        return tables.in_units(sums.T)

    def shares(self, tables: Tables, totals: Array) -> tuple[Array, Array]:
        """Each node's share of its group's total: the mean and the deviation over the points."""
        scaled = totals.T / tables.unit
        inverse = np.divide(1, scaled, out=np.zeros(scaled.shape), where=scaled > 1e-300)
        return _shares(self._nodes[:4], self._runs, for_loops(tables), inverse[self._group])


@njit(inline="always")
def _term(run: tuple, i: int, tables: tuple) -> Scalar:
    weight, position = mass_weight(run, i, tables)
    return weight * look_up(tables[3], position)


@njit(cache=True, fastmath=FAST, error_model="numpy")
def _run_sums(run: tuple, tables: tuple) -> tuple[float, float]:
    total, square = 0.0, 0.0
    for i in range(len(run[0])):
        term = _term(run, i, tables)
        total += term
        square += term * term
    return total, square


@njit(cache=True, parallel=True)
def _sums(columns: tuple, runs: Array, tables: tuple) -> Array:
    n_runs, n_points = len(runs) - 1, len(tables[0])
    out = np.empty((n_runs, n_points, 2))
    for r in prange(n_runs):
        run = rows(columns, runs[r], runs[r + 1])
        for point in range(n_points):
            out[r, point, 0], out[r, point, 1] = _run_sums(run, at_point(tables, point))
    return out


@njit(cache=True, parallel=True, fastmath=FAST, error_model="numpy")
def _shares(columns: tuple, runs: Array, tables: tuple, inverse: Array) -> tuple[Array, Array]:
    n_points = len(tables[0])
    mean, deviation = np.empty(runs[-1], np.float32), np.empty(runs[-1], np.float32)
    for r in prange(len(runs) - 1):
        start, size = runs[r], runs[r + 1] - runs[r]
        run, total, square = rows(columns, start, start + size), np.zeros(size), np.zeros(size)
        for point in range(n_points):
            one, factor = at_point(tables, point), inverse[r, point]
            for i in range(size):
                share = _term(run, i, one) * factor
                total[i] += share
                square[i] += share * share
        for i in range(size):
            mean[start + i] = total[i] / n_points
            variance = square[i] / n_points - (total[i] / n_points) ** 2
            deviation[start + i] = np.sqrt(max(variance, 0.0))
    return mean, deviation
