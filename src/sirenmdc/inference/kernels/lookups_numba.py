"""Reading the tables from compiled loops.

Most CPUs have no fast vector load from scattered places, and one such load keeps a whole loop from
being vectorised. So the cells are copied out in loops of their own, and the arithmetic goes between
them. Positions are float32 and indices unsigned, for the same reason.
"""

import numpy as np
from numba import njit

from sirenmdc.arrays import Array, Scalar
from sirenmdc.inference.likelihood import slices
from sirenmdc.inference.likelihood.tables import Tables

RUN = 1024
"""The most nodes that are read at once."""
fast = njit(fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"}, error_model="numpy")
_slice_position = njit(slices.position, inline="always")


def words(cells: Array) -> Array:
    """Each cell's value and rise, as one 64-bit word."""
    return cells.view(np.uint64)[..., 0]


def for_loops(tables: Tables, carried: Array) -> tuple:
    """`carried` is the table on the grid of distance that `weigh` is to read besides."""
    mass = words(tables.mass)
    mass = mass.reshape(len(mass), 2, -1, mass.shape[-1])
    both = np.stack([words(tables.distance)[:, 0], words(carried)], axis=1)
    return mass, both, np.array(tables[2:6], "f4").T.copy()


@njit(inline="always")
def scratch() -> tuple:
    return np.empty((3, RUN), np.uint32), np.empty((3, RUN), np.float32), np.empty((4, RUN), "u8")


@njit(inline="always")
def _within(word: Scalar, fraction: Scalar) -> Scalar:
    rise = np.uint32(word >> np.uint64(32)).view(np.float32)
    return np.uint32(word).view(np.float32) + fraction * rise


@njit(inline="always")
def _split(position: Scalar) -> tuple[Scalar, Scalar]:
    cell = np.int32(position)
    return np.uint32(cell), position - np.float32(cell)


@njit(inline="always")
def look_up(table: Array, position: Scalar) -> Scalar:
    cell, fraction = _split(position)
    return _within(table[cell], fraction)


@fast
def weigh(
    columns: tuple, start: int, stop: int, tables: tuple, point: int, room: tuple,
    weight: Array, carried: Array,
) -> None:  # fmt: skip
    """Fill in these nodes' weights times A and B, and their values in the carried table."""
    log_mass_1, log_mass_2 = columns[0][start:stop], columns[1][start:stop]
    log_distance, own_weight = columns[2][start:stop], columns[3][start:stop]
    mass, distance = tables[0][point], tables[1][point]
    mass_scale, origin, scale, log_low = tables[2][point]
    cell, fraction, word = room
    count, (_, n_slices, size) = stop - start, mass.shape
    zero, top = np.float32(0), np.float32(size - 2)

    for i in range(count):
        cell[0, i], fraction[0, i] = _split((log_distance[i] - origin) * scale)
    for i in range(count):
        word[0, i], word[1, i] = distance[0, cell[0, i]], distance[1, cell[0, i]]
    for i in range(count):
        carried[i] = _within(word[1, i], fraction[0, i])
        fraction[0, i] = _within(word[0, i], fraction[0, i])
    shift = fraction[0]
    for k, log_mass in enumerate((log_mass_1, log_mass_2), 1):
        cells, fractions = cell[k], fraction[k]
        for i in range(count):
            position = np.sqrt(max(log_mass[i] - shift[i], zero) * mass_scale)
            cells[i], fractions[i] = _split(min(position, top))

    if n_slices == 1:
        for i in range(count):
            word[0, i], word[1, i] = mass[0, 0, cell[1, i]], mass[1, 0, cell[2, i]]
        for i in range(count):
            primary = np.float64(_within(word[0, i], fraction[1, i]))
            weight[i] = primary * _within(word[1, i], fraction[2, i]) * own_weight[i]
        return
    last = np.float32(n_slices - 1)
    for i in range(count):
        place = max(_slice_position(shift[i] - log_low), zero) * last
        cell[0, i], fraction[0, i] = _split(min(place, last - np.float32(1e-3)))
    for i in range(count):
        for k in range(4):
            word[k, i] = mass[k // 2, cell[0, i] + np.uint32(k % 2), cell[1 + k // 2, i]]
    for i in range(count):
        primary = np.float64(_between(word[0, i], word[1, i], fraction[1, i], fraction[0, i]))
        secondary = _between(word[2, i], word[3, i], fraction[2, i], fraction[0, i])
        weight[i] = primary * secondary * own_weight[i]


@njit(inline="always")
def _between(below: Scalar, above: Scalar, fraction: Scalar, share: Scalar) -> Scalar:
    return _within(below, fraction) + share * (_within(above, fraction) - _within(below, fraction))
