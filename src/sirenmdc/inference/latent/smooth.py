"""ln(rate) with a bounded gradient, for NUTS: the model's own formulae, blurred a little in mass.

The mass functions are read on cells whose boundaries follow the model's edges, convolved with a
logistic kernel, and interpolated in their logarithms by quadratic splines.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.tables import Grid, at_each_slice, between_slices, support_up_to
from sirenmdc.models.mass import Mass
from sirenmdc.models.population import Population

_MARGIN = 40
"""Cells past either end of the support, over which the tails fall."""
_BLUR, _STEP_BLUR, _INNER_BLUR = 0.6, 0.9, 0.25
"""The kernel's scale, in cells. Few events lie at the upper step, and they are poorly measured.
Between the edges a blur only widens the peaks, and the fit would narrow them to make up."""
_DISTANCE_KNOTS, _DISTANCE_MARGIN = 160, 0.5
_FLOOR = 1e-30
_SLICES, _FARTHEST = 48, 15.0


class Smoothing(NamedTuple):
    cells: int  # from the lowest mass to the step
    size: int
    distances: Grid

    @classmethod
    def of(cls, points: Array, cell: float, grid: Grid) -> "Smoothing":
        """With cells about `cell` wide in ln m, for populations like those at the points."""
        masses = (Population.of(point, grid.model).mass for point in points)
        ends_in_z = (one.at(z).support for one in masses for z in (0.0, _FARTHEST))
        low, step, top = np.array(list(ends_in_z)).T
        cells = int(np.median(np.log(step / low)) / cell)
        reach = 1 + 1.5 * np.max(np.log(top / step) / np.log(step / low))
        ends = grid.low - _DISTANCE_MARGIN, grid.high + _DISTANCE_MARGIN
        return cls(
            cells, int(reach * cells) + 2 * _MARGIN, Grid(*ends, 0, _DISTANCE_KNOTS, grid.model)
        )

    def kernel(self) -> Array:
        """(from cell, to cell)."""
        cell = np.arange(self.size)
        places = np.array([[_MARGIN], [_MARGIN + self.cells]])
        near_low, near_step = np.exp(-(((cell - places) / 30) ** 2))
        between = (cell > places[0]) * (cell < places[1]) * (1 - near_low) * (1 - near_step)
        scale = _BLUR + (_STEP_BLUR - _BLUR) * near_step + (_INNER_BLUR - _BLUR) * between
        offset = abs(cell - cell[:, None]) / scale[:, None]
        weights = np.where(offset < 65, np.cosh(np.minimum(offset, 65) / 2) ** -2, 0)
        return (weights.T / weights.sum(axis=1)).astype(np.float32)

    def tables(self, point: Array, kernel: Array) -> "SmoothRate":
        population = Population.of(point, self.distances.model)
        low, step, _ = support_up_to(population.mass, _SLICES, _FARTHEST)
        width = jnp.log(step / low) / self.cells
        log_mass = jnp.log(low) + width * (np.arange(self.size) + 0.5 - _MARGIN)
        blurred = partial(_blurred, log_mass, width, kernel)
        splines = at_each_slice(population.mass, _SLICES, blurred)

        first, last, size = self.distances.low, self.distances.high, self.distances.distance_knots
        distance = np.exp(np.linspace(first, last, size))
        z = population.cosmology.redshift(distance, quick=True)
        along = jnp.stack([jnp.log1p(z), jnp.log(population.distance_factor(z, distance) + 1e-100)])
        axes = jnp.array([log_mass[0], 1 / width, first, (size - 1) / (last - first)], jnp.float32)
        return SmoothRate(jnp.moveaxis(splines, -3, 0), _spline(along), axes)


class SmoothRate(NamedTuple):
    mass: Array  # (2, knot, 3), or (2, slice, knot, 3): ln A and ln B
    distance: Array  # (2, knot, 3): ln(1 + z) and ln C
    axes: Array  # the first knot and the knots per unit, in ln m and then in ln dL

    def __call__(self, log_mass_1: Array, log_mass_2: Array, log_distance: Array) -> Array:
        mass_start, mass_scale, distance_start, distance_scale = self.axes
        position = (log_distance - distance_start) * distance_scale
        shift, total = (_look_up(table, position) for table in self.distance)
        for table, log_mass in zip(self.mass, (log_mass_1, log_mass_2), strict=True):
            read = partial(_look_up, table, (log_mass - shift - mass_start) * mass_scale)
            total += read() if table.ndim == 2 else between_slices(len(table), shift, read)
        return total


def _blurred(log_mass: Array, width: Array, kernel: Array, model: Mass) -> Array:
    mass = jnp.exp(log_mass)
    sharp = mass * jnp.stack([model.primary(mass), model.secondary_factor(mass)])
    sharp /= sharp.sum(axis=1, keepdims=True)
    # By default a GPU would round the factors to ten bits.
    blur = partial(jnp.matmul, b=kernel, precision="highest")
    primary, secondary = (blur(row).astype(float) + _FLOOR for row in sharp.astype(jnp.float32))
    below = jnp.cumsum(secondary) - secondary / 2
    return _spline(jnp.log(jnp.stack([primary / below, secondary]) / width) - log_mass)


def _spline(values: Array) -> Array:
    """The polynomial about each knot, from the third on. The spline is exact for parabolas."""
    control = values[:, 1:-1] - jnp.diff(values, 2) / 8
    bend = jnp.diff(control, 2) / 2
    slope = (control[:, 2:] - control[:, :-2]) / 2
    return jnp.stack([control[:, 1:-1] + bend / 4, slope, bend], axis=-1).astype(jnp.float32)


def _look_up(table: Array, position: Array, *slice_index: Array) -> Array:
    position = jnp.clip(position - 2, 0, table.shape[-2] - 1)
    knot = jnp.round(position)
    row = table.at[*slice_index, knot.astype(jnp.int32)].get(mode="promise_in_bounds")
    offset = position - knot
    return row[..., 0] + offset * (row[..., 1] + offset * row[..., 2])
