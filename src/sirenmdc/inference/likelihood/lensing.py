"""Allow for weak lensing, by moving each sample and injection to a true distance.

A source at the true distance d appears at D = d / sqrt(mu). Its magnification is a function of its
redshift and of a unit Gaussian number u (`models/lensing.py`), so for each u there is a map d(D),
and the rate per unit apparent distance is

    rate(m1, m2, D) = mean over u of [rate(m1, m2, d) dd/dD].

Each sample and injection gets a quasi-random u of its own. It moves to d, and its weight gains
dd/dD. The sums over them are then those of a catalogue without lensing. The map depends on the
cosmology, which gives a true distance its redshift.
"""

from functools import cache, partial

import numba
import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array, single
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.io.catalogs import Draws
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM
from sirenmdc.models.lensing import log_magnification
from sirenmdc.threads import over_range

ROUGH_COSMOLOGY = Cosmology(FlatLCDM(70.0, 0.3))
"""For the search that finds out which cosmology the events have."""
_LOG_DISTANCE = np.linspace(-5.0, 12.0, 384)
_NORMAL = np.linspace(-4.3, 4.3, 129)
"""The values of u. Rounding to them adds 0.04% to its variance."""
_PERIOD, _STEP = 33461, 13860
"""Two Pell numbers. The multiples of their ratio fill the unit interval evenly, in any stretch."""


class Lens:
    """The map from apparent to true distances under one cosmology, as a table."""

    def __init__(self, cosmology: Cosmology, scale: float) -> None:
        z = cosmology.redshift(np.exp(_LOG_DISTANCE))
        shifts = log_magnification(z, _NORMAL[:, None], scale) / 2
        shifts = np.array([np.interp(_LOG_DISTANCE, _LOG_DISTANCE - one, one) for one in shifts])
        slopes = np.exp(shifts) * (1 + np.gradient(shifts, _LOG_DISTANCE, axis=1))
        self._table = single(np.stack([shifts, slopes]).T)
        """ln(d / D) and dd/dD, on (knot in ln D, u)."""

    def undo(self, nodes: Nodes) -> Nodes:
        log_distance, weight = self._moved(nodes.log_distance, nodes.weight)
        return nodes._replace(log_distance=log_distance, weight=weight)

    def undo_blocks(self, blocks: Blocks) -> Blocks:
        low, high = blocks.log_distance_range
        shifts = self._table[..., 0]
        low += np.interp(low, _LOG_DISTANCE, shifts.min(axis=1)) - 1e-4
        high += np.interp(high, _LOG_DISTANCE, shifts.max(axis=1)) + 1e-4
        return blocks.changed(self.undo, (float(low), float(high)))

    def undo_draws(self, draws: Draws) -> Draws:
        apparent = np.log(draws.luminosity_distance, dtype=np.float32)
        log_distance, slope = self._moved(apparent, np.ones_like(apparent))
        return Draws(*draws[:2], np.exp(log_distance), draws.log_density - np.log(slope))

    def _moved(self, log_distance: Array, weight: Array) -> tuple[Array, Array]:
        moved = np.empty_like(log_distance), np.empty_like(weight)
        over_range(
            partial(_move, self._table, _levels(), log_distance, weight, *moved), len(weight)
        )
        return moved


@cache
def _levels() -> Array:
    """Return the place in `_NORMAL` of each row's u. They repeat after `_PERIOD` rows."""
    unit = ((np.arange(_PERIOD) * _STEP + _PERIOD // 2) % _PERIOD + 0.5) / _PERIOD
    return np.rint(np.interp(ndtri(unit), _NORMAL, np.arange(len(_NORMAL)))).astype(np.uint8)


_FIRST_KNOT, _PER_LOG = np.float32(_LOG_DISTANCE[0]), np.float32(1 / np.diff(_LOG_DISTANCE)[0])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _move(
    table: Array, levels: Array, log_distance: Array, weight: Array, new_log_distance: Array,
    new_weight: Array, start: int, stop: int,
) -> None:  # fmt: skip
    last = np.float32(len(table) - 1.001)
    for row in range(np.uint64(start), np.uint64(stop)):
        position = min(max((log_distance[row] - _FIRST_KNOT) * _PER_LOG, np.float32(0)), last)
        knot, level = np.uint32(position), levels[row % np.uint64(_PERIOD)]
        share = position - np.float32(knot)
        shift, slope = table[knot, level, 0], table[knot, level, 1]
        shift += share * (table[knot + np.uint32(1), level, 0] - shift)
        slope += share * (table[knot + np.uint32(1), level, 1] - slope)
        new_log_distance[row], new_weight[row] = log_distance[row] + shift, weight[row] * slope
