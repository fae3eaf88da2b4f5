"""Compiled loops that order a group's nodes along a space-filling curve, and pick a few of them."""

from typing import NamedTuple

import numpy as np
from numba import njit

from sirenmdc.arrays import Array, Scalar

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
_DIGIT = 9
"""The bits of a key that one pass of the radix sort orders: three for each coordinate."""
_SHARPNESS = np.float32(0.2), np.float32(1), np.float32(6)
"""The stretch of ln dL, ln m2 and ln m1."""


class Shifts(NamedTuple):
    """ln(1 + z), less any constant, under a cosmology like the fitted one."""

    values: Array  # float32, even in ln dL
    start: Scalar  # ln dL at the first of them
    scale: Scalar  # their number per unit ln dL


@njit(inline="always")
def _interleaved(value: Scalar) -> Scalar:
    """Twelve bits, each moved to every third place."""
    value = (value | value << 16) & 0xFF0000FF
    value = (value | value << 8) & 0xF00F00F00F
    value = (value | value << 4) & 0xC30C30C30C3
    return (value | value << 2) & 0x249249249


@_compiled
def curve_order(log_mass_1: Array, log_mass_2: Array, log_distance: Array, shifts: Shifts) -> Array:
    """The order of one group's nodes along Morton's curve, on which neighbours are alike.

    The curve's axes are the source-frame masses and the distance, stretched by how sharply the
    rate changes along them. The step at m_high makes m1 the sharpest.
    """
    count = len(log_distance)
    n_digits = 2 if count < 2**15 else 4 if count < 2**28 else 3
    index_bits = min(64 - _DIGIT * n_digits, 40)
    axes = np.empty((3, count), np.float32)
    for i in range(count):
        position = (log_distance[i] - shifts.start) * shifts.scale
        cell = np.int32(position)
        below, above = shifts.values[np.uint32(cell)], shifts.values[np.uint32(cell + 1)]
        shift = below + (position - np.float32(cell)) * (above - below)
        axes[0, i] = _SHARPNESS[0] * log_distance[i]
        axes[1, i] = _SHARPNESS[1] * (log_mass_2[i] - shift)
        axes[2, i] = _SHARPNESS[2] * (log_mass_1[i] - shift)
    low, reach = axes[:, 0].copy(), np.float32(1e-6)
    for k in range(3):
        least = most = axes[k, 0]
        for value in axes[k]:
            least, most = value if value < least else least, value if value > most else most
        low[k], reach = least, max(reach, most - least)
    scale, key = np.float32((8**n_digits - 1) / reach), np.zeros(count, np.int64)
    for k in range(3):
        for i in range(count):
            key[i] |= _interleaved(np.int64(np.int32((axes[k, i] - low[k]) * scale))) << k

    # Each entry has a node's key above its index, so that the passes read memory in order.
    entries = (key << index_bits | np.arange(count)).view(np.uint64)
    spare, mask = np.empty_like(entries), np.uint64(2**_DIGIT - 1)
    for digit in range(n_digits):
        shift, places = np.uint64(index_bits + _DIGIT * digit), np.zeros(2**_DIGIT, np.uint32)
        for entry in entries:
            places[entry >> shift & mask] += 1
        places = (np.cumsum(places) - places).astype(np.uint32)
        for entry in entries:
            spare[places[entry >> shift & mask]] = entry
            places[entry >> shift & mask] += 1
        entries, spare = spare, entries
    return entries & np.uint64(2**index_bits - 1)


@_compiled
def pick_systematically(
    coordinates: tuple, shifts: Shifts, offsets: Array, quotas: Array, phases: Array, chance: Array,
    first_group: int, stop_group: int,
) -> None:  # fmt: skip
    """Pick about its quota of each group's nodes, evenly along the curve (Madow 1949).

    `chance` holds the nodes' importance on entry. It is left with the chance that each picked node
    had, which is in proportion to its importance and at most 1, and with zero for the others.
    """
    log_mass_1, log_mass_2, log_distance = coordinates
    for group in range(first_group, stop_group):
        start, stop = offsets[group], offsets[group + 1]
        own = chance[start:stop]
        if quotas[group] >= len(own):
            own[:] = 1
            continue
        for _ in range(4):
            total, n_certain = 0.0, 0
            for value in own:
                total += value
            factor = np.float32(quotas[group] / total)
            for i in range(len(own)):
                n_certain += own[i] * factor > 1
                own[i] = min(own[i] * factor, np.float32(1))
            if not n_certain:
                break
        level = phases[group]
        masses = log_mass_1[start:stop], log_mass_2[start:stop]
        for i in curve_order(*masses, log_distance[start:stop], shifts):
            level += own[i]
            if level >= 1:
                level -= 1
            else:
                own[i] = 0
