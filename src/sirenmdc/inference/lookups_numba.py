"""Reading the tables from compiled loops.

Positions are float32 and indices unsigned: that is what lets the loops vectorise.
"""

from collections.abc import Callable

import numpy as np
from numba import njit
from numba.extending import overload

from sirenmdc.arrays import Array, Scalar
from sirenmdc.inference import slices
from sirenmdc.inference.tables import Tables

FAST = {"reassoc", "contract", "nsz", "nnan", "ninf"}
_slice_position = njit(slices.position, inline="always")


def words(cells: Array) -> Array:
    """Each cell's value and rise, as one 64-bit word."""
    return cells.view(np.uint64)[..., 0]


def for_loops(tables: Tables) -> tuple:
    scales = np.array(tables[2:6], "f4")
    return words(tables.mass), words(tables.distance), scales


@njit(inline="always")
def at_point(tables: tuple, point: int) -> tuple:
    mass, distance, scales = tables[0][point], tables[1][point], tables[2][:, point]
    return mass[0], mass[1], distance[0], distance[1], scales[0], scales[1], scales[2], scales[3]


@njit(inline="always")
def rows(columns: tuple, start: int, stop: int) -> tuple:
    first, second, third, fourth = columns
    return first[start:stop], second[start:stop], third[start:stop], fourth[start:stop]


@njit(inline="always")
def _within(word: Scalar, fraction: Scalar) -> Scalar:
    rise = np.uint32(word >> np.uint64(32)).view(np.float32)
    return np.uint32(word).view(np.float32) + fraction * rise


@njit(inline="always")
def look_up(table: Array, position: Scalar) -> Scalar:
    cell = np.int32(position)
    return _within(table[np.uint32(cell)], position - np.float32(cell))


def _read(table: Array, position: Scalar, log_stretch: Scalar) -> Scalar:
    return look_up(table, position)


def _read_between(table: Array, position: Scalar, log_stretch: Scalar) -> Scalar:
    last = np.float32(len(table) - 1)
    place = min(max(_slice_position(log_stretch), np.float32(0)) * last, last - np.float32(1e-3))
    first, cell = np.int32(place), np.int32(position)
    below = _within(table[np.uint32(first), np.uint32(cell)], position - np.float32(cell))
    above = _within(table[np.uint32(first + 1), np.uint32(cell)], position - np.float32(cell))
    return below + (place - np.float32(first)) * (above - below)


@overload(_read, inline="always")
def _by_shape(table: Array, position: Scalar, log_stretch: Scalar) -> Callable:
    """Each model's loop is compiled for its own tables, so slices cost the others nothing."""
    return _read if table.ndim == 1 else _read_between


@njit(inline="always")
def _mass_factor(table: Array, log_ratio: Scalar, scale: Scalar, log_stretch: Scalar) -> Scalar:
    position = np.sqrt(max(log_ratio, np.float32(0)) * scale)
    return np.float64(_read(table, min(position, np.float32(table.shape[-1] - 2)), log_stretch))


@njit(inline="always")
def mass_weight(run: tuple, i: int, tables: tuple) -> tuple[Scalar, Scalar]:
    """Node i's weight times A and B, and its position in the tables of distance."""
    log_mass_1, log_mass_2, log_distance, weight = run
    primary, secondary, shifts, _, mass_scale, start, scale, log_low = tables
    position = (log_distance[i] - start) * scale
    shift = look_up(shifts, position)
    masses = _mass_factor(primary, log_mass_1[i] - shift, mass_scale, shift - log_low)
    masses *= _mass_factor(secondary, log_mass_2[i] - shift, mass_scale, shift - log_low)
    return masses * weight[i], position
