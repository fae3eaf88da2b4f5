"""Interpolation on evenly spaced grids, for NumPy and JAX alike."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from sirenmdc.arrays import Array, namespace


def multilinear(table: Array, axes: Sequence[Array], point: Sequence[Array]) -> Array:
    """Interpolate over the table's leading axes. Outside the grid, the edge's value holds."""
    xp = namespace(table, *point)
    rows = table.reshape(-1, *table.shape[len(axes) :])
    first, sides = 0, []
    for k, (axis, x) in enumerate(zip(axes, point, strict=True)):
        position = xp.clip((x - axis[0]) / (axis[1] - axis[0]), 0, len(axis) - 1)
        cell = xp.minimum(position.astype(np.int32), len(axis) - 2)
        fraction = (position - cell).reshape(-1, *[1] * (rows.ndim - 1))
        stride = prod(table.shape[k + 1 : len(axes)])
        first += cell * stride
        sides.append([(0, 1 - fraction), (stride, fraction)])
    corners = (zip(*corner, strict=True) for corner in product(*sides))
    return sum(prod(weights) * rows[first + sum(steps)] for steps, weights in corners)


def unbiased_knots(values: Array, n_axes: int) -> Array:
    """Move the knots so that linear interpolation is right on average over each cell."""
    for axis in range(n_axes):
        padding = [(int(k == axis),) * 2 for k in range(values.ndim)]
        values = values - np.pad(np.diff(values, 2, axis), padding, mode="edge") / 12
    return values
