"""The logarithm of the merger rate with a bounded gradient, as NUTS needs it.

The model's own mass functions are read on cells whose boundaries follow its edges, convolved with
a narrow logistic kernel, and interpolated in their logarithms by quadratic splines. The score test
(`latent/score_test.py`) makes sure that the data cannot see the blur.

The barriers change no value. Without them XLA fuses a stage's gradient into each of the next
stage's loops, and computes it many times over.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.tables import Grid, at_each_slice, between_slices, support_up_to
from sirenmdc.models.mass import Mass
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model

_MARGIN = 40
"""The number of cells past either end of the support, over which the tails fall."""
_BLUR, _STEP_BLUR, _INNER_BLUR = 0.6, 0.9, 0.25
"""The kernel's scale, in cells. Few events lie at the upper step, and they are poorly measured.
Between the edges a blur only widens the peaks, and the fit would narrow them to make up."""
_BLOCK = 64
"""The kernel is cut off at fewer cells than this, so it joins only neighbouring blocks of them."""
_DISTANCE_KNOTS, _DISTANCE_MARGIN = 160, 0.5
_FLOOR = 1e-30
_SLICES, _FARTHEST = 48, 15.0


class Knots(NamedTuple):
    """The arrays that the tables are built with."""

    kernel: Array  # (block, from cell, to cell): from the cells of a block and its two neighbours
    log_distance: Array  # (knot,), evenly spaced


class Smoothing(NamedTuple):
    """The shape of the tables. A program that is compiled for one serves every catalogue."""

    cells: int  # from the lowest mass to the step
    size: int  # the number of cells in all
    model: Model

    @classmethod
    def of(cls, points: Array, cell: float, model: Model) -> Smoothing:
        """Cells about `cell` wide in ln m, for populations like those at the points.

        Their number is rounded to a power of sqrt(2), so that like catalogues have the same.
        """
        masses = (Population.of(point, model).mass for point in points)
        ends_in_z = (one.at(z).support for one in masses for z in (0.0, _FARTHEST))
        low, step, top = np.array(list(ends_in_z)).T
        cells = int(2 ** (np.round(2 * np.log2(np.median(np.log(step / low)) / cell)) / 2))
        reach = 1 + 1.5 * np.max(np.log(top / step) / np.log(step / low))
        return cls(cells, -(-(int(reach * cells) + 2 * _MARGIN) // _BLOCK) * _BLOCK, model)

    def knots(self, grid: Grid) -> Knots:
        """The kernel, and knots in distance that cover the grid."""
        cell = np.arange(self.size)
        places = np.array([[_MARGIN], [_MARGIN + self.cells]])
        near_low, near_step = np.exp(-(((cell - places) / 30) ** 2))
        between = (cell > places[0]) * (cell < places[1]) * (1 - near_low) * (1 - near_step)
        scale = _BLUR + (_STEP_BLUR - _BLUR) * near_step + (_INNER_BLUR - _BLUR) * between
        offset = abs(cell - cell[:, None]) / scale[:, None]
        weights = np.where(offset < 65, np.cosh(np.minimum(offset, 65) / 2) ** -2, 0)
        dense = np.pad(weights.T / weights.sum(axis=1), ((_BLOCK, _BLOCK), (0, 0)))
        band = [dense[i : i + 3 * _BLOCK, i : i + _BLOCK] for i in range(0, self.size, _BLOCK)]
        ends = grid.low - _DISTANCE_MARGIN, grid.high + _DISTANCE_MARGIN
        return Knots(np.array(band, np.float32), np.linspace(*ends, _DISTANCE_KNOTS))

    def tables(self, point: Array, knots: Knots) -> SmoothRate:
        """The rate at one row of hyperparameters."""
        population = Population.of(point, self.model)
        low, step, _ = support_up_to(population.mass, _SLICES, _FARTHEST)
        width = jnp.log(step / low) / self.cells
        log_mass = jnp.log(low) + width * (np.arange(self.size) + 0.5 - _MARGIN)
        blurred = partial(_blurred, log_mass, width, knots.kernel)
        splines = at_each_slice(population.mass, _SLICES, blurred)

        distance, (first, second) = jnp.exp(knots.log_distance), knots.log_distance[:2]
        z = optimization_barrier(population.cosmology.redshift(distance, quick=True))
        along = jnp.stack([jnp.log1p(z), jnp.log(population.distance_factor(z, distance) + 1e-100)])
        axes = jnp.array([log_mass[0], 1 / width, first, 1 / (second - first)], jnp.float32)
        return optimization_barrier(SmoothRate(jnp.moveaxis(splines, -3, 0), _spline(along), axes))


class SmoothRate(NamedTuple):
    """The rate of `likelihood/tables.py`, A(m1) B(m2) C(dL), as splines of its factors' logarithms.

    The tables are in float64, because their gradient is a scatter-add, which on a GPU is hundreds
    of times slower in float32 (openxla/xla#46225).
    """

    mass: Array  # (2, knot, 3), or (2, slice, knot, 3): ln A and ln B
    distance: Array  # (2, knot, 3): ln(1 + z) and ln C
    axes: Array  # the first knot and the knots per unit, in ln m and then in ln dL

    def __call__(self, log_mass_1: Array, log_mass_2: Array, log_distance: Array) -> Array:
        """The log of the rate at these detector-frame masses and distances, in float32."""
        mass_start, mass_scale, distance_start, distance_scale = self.axes
        position = (log_distance - distance_start) * distance_scale
        shift, total = (_look_up(table, position) for table in self.distance)
        for table, log_mass in zip(self.mass, (log_mass_1, log_mass_2), strict=True):
            read = partial(_look_up, table, (log_mass - shift - mass_start) * mass_scale)
            total += read() if table.ndim == 2 else between_slices(len(table), shift, read)
        return total


def _blurred(log_mass: Array, width: Array, kernel: Array, model: Mass) -> Array:
    """The splines of ln A and ln B, from the blurred mass functions of one redshift."""
    mass = jnp.exp(log_mass)
    sharp = mass * jnp.stack([model.primary(mass), model.secondary_factor(mass)])
    sharp = optimization_barrier(sharp)
    sharp /= sharp.sum(axis=1, keepdims=True)
    blocks = jnp.pad(sharp.astype(jnp.float32).reshape(2, -1, _BLOCK), ((0, 0), (1, 1), (0, 0)))
    near = jnp.concatenate([blocks[:, :-2], blocks[:, 1:-1], blocks[:, 2:]], axis=2)
    # By default a GPU would round the factors to ten bits.
    blurred = jnp.einsum("fbi,bij->fbj", near, kernel, precision="highest")
    primary, secondary = blurred.reshape(2, -1).astype(float) + _FLOOR
    below = jnp.cumsum(secondary) - secondary / 2
    return _spline(jnp.log(jnp.stack([primary / below, secondary]) / width) - log_mass)


def _spline(values: Array) -> Array:
    """The polynomial about each knot, from the third on. The spline is exact for parabolas."""
    values = optimization_barrier(values)
    control = values[:, 1:-1] - jnp.diff(values, 2) / 8
    bend = jnp.diff(control, 2) / 2
    slope = (control[:, 2:] - control[:, :-2]) / 2
    return jnp.stack([control[:, 1:-1] + bend / 4, slope, bend], axis=-1)


def _look_up(table: Array, position: Array, *slice_index: Array) -> Array:
    """A spline's values at positions that are counted in knots."""
    position = optimization_barrier(jnp.clip(position - 2, 0, table.shape[-2] - 1))
    knot = jnp.round(position)
    row = table.at[*slice_index, knot.astype(jnp.int32)].get(mode="promise_in_bounds")
    row, offset = row.astype(jnp.float32), position - knot
    return optimization_barrier(row[..., 0] + offset * (row[..., 1] + offset * row[..., 2]))
