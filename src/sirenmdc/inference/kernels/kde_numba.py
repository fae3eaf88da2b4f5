"""Each event's kernel density in redshift, integrated against the rate, as loops for CPUs."""

from functools import partial

import numpy as np
from numba import njit

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.lookups_numba import (
    RUN,
    fast,
    for_loops,
    look_up,
    scratch,
    weigh,
    words,
)
from sirenmdc.inference.likelihood import smoothing
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.smoothing import KERNEL_NODES, KERNEL_WEIGHTS, N_BINS
from sirenmdc.inference.likelihood.tables import RedshiftTables, Tables
from sirenmdc.threads import over_range

INLINED = "0caa21a8ef51"
"""As in `sums_numba`."""
_half_width = njit(smoothing.half_width, inline="always")


class NumbaKde:
    def __init__(self, events: Nodes) -> None:
        self._events, self._ends = events, smoothing.distance_ends(events)

    def __call__(self, tables: Tables, extra: RedshiftTables) -> Array:
        """(3, point, event): the integral, and the sums of the weights and of their squares."""
        events, rates = self._events, (words(extra.rate), np.float32(extra.rate_scale))
        out = np.empty((events.n_groups, len(tables.unit), 3))
        given = events[:4], events.offsets, self._ends, for_loops(tables, extra.redshift), *rates
        over_range(partial(_integrals, *given, out), events.n_groups)
        return out.T


@fast
def _integral(weight: Array, z: Array, low: float, high: float, rate: Array, scale: float) -> tuple:
    total, square, first, second = 0.0, 0.0, 0.0, 0.0
    for i in range(len(z)):
        total += weight[i]
        square += weight[i] * weight[i]
        first += weight[i] * (z[i] - low)
        second += weight[i] * (z[i] - low) ** 2
    if square == 0:
        return 0.0, 0.0, 0.0
    step = (high - low + 1e-12) / N_BINS
    bins, per_z = np.zeros(N_BINS), np.float32(1 / step)
    for i in range(len(z)):
        bins[np.uint32(min(max(int((z[i] - low) * per_z), 0), N_BINS - 1))] += weight[i]
    width, integral = _half_width(total, square, first, second), 0.0
    for node, share in zip(KERNEL_NODES, KERNEL_WEIGHTS):  # noqa: B905 (numba has no `strict`)
        for b in range(N_BINS):
            where = np.float32(max(low + (b + 0.5) * step + node * width, 0.0))
            position = min(np.sqrt(np.sqrt(where)) * scale, np.float32(len(rate) - 2))
            integral += share * bins[b] * look_up(rate, position)
    return integral, total, square


@njit(cache=True, nogil=True)
def _integrals(
    columns: tuple, offsets: Array, ends: Array, tables: tuple, rates: Array, scales: Array,
    out: Array, first_event: int, stop_event: int,
) -> None:  # fmt: skip
    room = scratch()
    for e in range(first_event, stop_event):
        first, stop = offsets[e], offsets[e + 1]
        weight, z = np.empty(stop - first), np.empty(stop - first, np.float32)
        for p in range(len(tables[0])):
            for start in range(first, stop, RUN):
                rest = weight[start - first :], z[start - first :]
                weigh(columns, start, min(start + RUN, stop), tables, p, room, *rest)
            redshifts, origin, scale = tables[1][p, 1], tables[2][p, 1], tables[2][p, 2]
            low = look_up(redshifts, (ends[e, 0] - origin) * scale)
            high = look_up(redshifts, (ends[e, 1] - origin) * scale)
            sums = _integral(weight, z, low, high, rates[p], scales[p])
            out[e, p, 0], out[e, p, 1], out[e, p, 2] = sums
