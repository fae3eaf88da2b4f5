"""Sums of weight * rate over nodes, as fused loops for CPUs."""

import numpy as np
from numba import njit, prange

from sirenmdc.arrays import Array, Scalar
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.tables import Tables

_RUN = 2048
"""Nodes that stay in the cache while every point of a batch goes over them."""
_FAST = {"reassoc", "contract", "nsz", "nnan", "ninf"}


class NumbaSums:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._runs, self._group = nodes.runs(_RUN)
        self._first_run = np.searchsorted(self._group, np.arange(nodes.n_groups))

    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        sums = _sums(self._nodes[:4], self._runs, tuple(tables))
        if len(self._group) > len(self._first_run):
            sums = np.add.reduceat(sums, self._first_run)
        return sums.T

    def shares(self, tables: Tables) -> tuple[Array, Array]:
        """Each node's share of its group's sum: the mean and the deviation over the points."""
        totals = self(tables)[0].T
        inverse = np.divide(1, totals, out=np.zeros(totals.shape), where=totals > 1e-300)
        return _shares(self._nodes[:4], self._runs, tuple(tables), inverse[self._group])


# Positions in the tables are float32 and indices unsigned: that is what lets the loops vectorise.


@njit(inline="always")
def _look_up(table: Array, position: Scalar) -> Scalar:
    cell = np.uint32(np.int32(position))
    below = table[cell]
    return below + (position - np.float32(cell)) * (table[cell + np.uint32(1)] - below)


@njit(inline="always")
def _mass_factor(table: Array, log_ratio: Scalar, scale: Scalar) -> Scalar:
    position = np.sqrt(max(log_ratio, np.float32(0)) * scale)
    return _look_up(table, min(position, np.float32(len(table) - 2)))


@njit(inline="always")
def _term(run: tuple, i: int, tables: tuple) -> Scalar:
    log_mass_1, log_mass_2, log_distance, weight = run
    primary, secondary, shifts, along, mass_scale, start, scale = tables
    position = (log_distance[i] - start) * scale
    shift = np.float32(_look_up(shifts, position))
    masses = _mass_factor(primary, log_mass_1[i] - shift, mass_scale)
    masses *= _mass_factor(secondary, log_mass_2[i] - shift, mass_scale)
    return weight[i] * _look_up(along, position) * masses


@njit(inline="always")
def _run(columns: tuple, start: int, stop: int) -> tuple:
    first, second, third, fourth = columns
    return first[start:stop], second[start:stop], third[start:stop], fourth[start:stop]


@njit(inline="always")
def _at(tables: tuple, point: int) -> tuple:
    mass, distance = tables[0][point], tables[1][point]
    scales = (
        np.float32(tables[2][point]),
        np.float32(tables[3][point]),
        np.float32(tables[4][point]),
    )
    return mass[0], mass[1], distance[0], distance[1], scales[0], scales[1], scales[2]


@njit(cache=True, fastmath=_FAST, error_model="numpy")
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
        run = _run(columns, runs[r], runs[r + 1])
        for point in range(n_points):
            out[r, point, 0], out[r, point, 1] = _run_sums(run, _at(tables, point))
    return out


@njit(cache=True, parallel=True, fastmath=_FAST, error_model="numpy")
def _shares(columns: tuple, runs: Array, tables: tuple, inverse: Array) -> tuple[Array, Array]:
    n_points = len(tables[0])
    mean, deviation = np.empty(runs[-1], np.float32), np.empty(runs[-1], np.float32)
    for r in prange(len(runs) - 1):
        start, size = runs[r], runs[r + 1] - runs[r]
        run, total, square = _run(columns, start, start + size), np.zeros(size), np.zeros(size)
        for point in range(n_points):
            one, factor = _at(tables, point), inverse[r, point]
            for i in range(size):
                share = _term(run, i, one) * factor
                total[i] += share
                square[i] += share * share
        for i in range(size):
            mean[start + i] = total[i] / n_points
            variance = square[i] / n_points - (total[i] / n_points) ** 2
            deviation[start + i] = np.sqrt(max(variance, 0.0))
    return mean, deviation
