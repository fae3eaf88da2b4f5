"""Reading the tables from compiled loops.

Positions are float32 and indices unsigned: that is what lets the loops vectorise.
"""

import numpy as np
from numba import njit

from sirenmdc.arrays import Array, Scalar
from sirenmdc.inference.tables import Tables

FAST = {"reassoc", "contract", "nsz", "nnan", "ninf"}


def words(cells: Array) -> Array:
    """Each cell's value and rise, as one 64-bit word."""
    return cells.view(np.uint64)[..., 0]


def for_loops(tables: Tables) -> tuple:
    scales = np.array([tables.mass_scale, tables.distance_start, tables.distance_scale], "f4")
    return words(tables.mass), words(tables.distance), scales


@njit(inline="always")
def at_point(tables: tuple, point: int) -> tuple:
    mass, distance, scales = tables[0][point], tables[1][point], tables[2][:, point]
    return mass[0], mass[1], distance[0], distance[1], scales[0], scales[1], scales[2]


@njit(inline="always")
def rows(columns: tuple, start: int, stop: int) -> tuple:
    first, second, third, fourth = columns
    return first[start:stop], second[start:stop], third[start:stop], fourth[start:stop]


@njit(inline="always")
def look_up(table: Array, position: Scalar) -> Scalar:
    cell = np.int32(position)
    word = table[np.uint32(cell)]
    value, rise = (
        np.uint32(word).view(np.float32),
        np.uint32(word >> np.uint64(32)).view(np.float32),
    )
    return value + (position - np.float32(cell)) * rise


@njit(inline="always")
def _mass_factor(table: Array, log_ratio: Scalar, scale: Scalar) -> Scalar:
    position = np.sqrt(max(log_ratio, np.float32(0)) * scale)
    return np.float64(look_up(table, min(position, np.float32(len(table) - 2))))


@njit(inline="always")
def mass_weight(run: tuple, i: int, tables: tuple) -> tuple[Scalar, Scalar]:
    """Node i's weight times A and B, and its position in the tables of distance."""
    log_mass_1, log_mass_2, log_distance, weight = run
    primary, secondary, shifts, _, mass_scale, start, scale = tables
    position = (log_distance[i] - start) * scale
    shift = look_up(shifts, position)
    masses = _mass_factor(primary, log_mass_1[i] - shift, mass_scale)
    return masses * _mass_factor(secondary, log_mass_2[i] - shift, mass_scale) * weight[i], position
