"""The population's rate as four tables, so that a sample costs four look-ups.

With s = ln(1 + z), which depends on ln dL alone, the detector-frame rate is the product

    A(ln m1_det - s) B(ln m2_det - s) C(ln dL).

The tables of A and B are even in sqrt(ln(m / m_low)), which resolves the sharpest low-mass edge.
If the masses evolve, A and B are tabulated at a number of redshifts, the slices, and are read
between the two nearest. Every table is read by linear interpolation between its knots.

A kernel differentiates its sums with respect to the tables' values, and `pull_back` carries those
derivatives on to the hyperparameters. A gradient therefore costs the same for any number of them.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, Scalar, float64, namespace
from sirenmdc.io.programs import traced_once
from sirenmdc.models.cosmology import Z_MAX
from sirenmdc.models.mass import Mass
from sirenmdc.models.population import Population
from sirenmdc.models.registry import STANDARD, Model

BATCH = 8
"""How many points' tables are built at once, unless the grid says otherwise."""
SLICE_BEND = 2.0
SLICE_END = float(np.log1p(Z_MAX) / (np.log1p(Z_MAX) + SLICE_BEND))
"""The slices are even in s / (s + SLICE_BEND), so that most of them lie where the events do."""
_PEAK, _FLUSH = 1e35, 1e-35
"""A, B and C are scaled to use the whole range of a float32."""


class Grid(NamedTuple):
    """What is tabulated, and on which knots."""

    low: float  # the least ln dL that the tables must cover
    high: float  # the greatest
    mass_knots: int
    distance_knots: int
    model: Model = STANDARD
    in_redshift: bool = False  # whether to add the tables that `kde` reads
    batch: int = BATCH
    sharpened: bool = False  # whether an evolving spectrum's tables allow for their interpolation

    @property
    def n_slices(self) -> int:
        """The number of redshifts at which an evolving spectrum is tabulated."""
        return int(np.clip(self.mass_knots // (10 if self.sharpened else 21), 24, 192))


class Tables(NamedTuple):
    """The tables of some points. The first axis of each field runs over those points.

    The derivatives of a sum with respect to the tables have this form too, in float64.
    """

    mass: Array  # (2, slice, knot): A and B. There is one slice unless the masses evolve.
    distance: Array  # (2 or 3, knot), even in ln dL: s + ln m_low, C, and for `kde` z
    rate: Array  # (knot,), or no knots but for `kde`: C again, even in z^(1/4)
    axes: Array  # (5,): the numbers of `Axes`
    unit: Array  # of a product of A, B and C

    def point(self, index: int) -> Tables:
        """The tables of one of the points alone."""
        return Tables(*(field[index : index + 1] for field in self))


class Axes(NamedTuple):
    """The numbers that turn a coordinate into a position in a table, counted in cells."""

    mass_scale: Scalar  # the squared position per unit ln(m / m_low)
    log_low: Scalar  # ln m_low
    distance_start: Scalar  # ln dL at the first knot
    distance_scale: Scalar  # the position per unit ln dL
    rate_scale: Scalar  # the position per unit z^(1/4)


SHIFT, RATE, REDSHIFT = range(3)
"""The rows of `Tables.distance`."""


@float64
def build_tables(points: Array, grid: Grid) -> Tables:
    """The tables of up to a batch of rows of hyperparameters, on JAX's device.

    The last row is repeated to fill the batch, so that one compiled program serves any number.
    """
    return Tables(*_run(_build, grid, _filled(points, grid)))


def batches_of_tables(points: Array, grid: Grid) -> Iterator[tuple[Tables, int]]:
    """The tables of any number of rows, a batch at a time, and the number of rows in each."""
    for start in range(0, len(points), grid.batch):
        batch = points[start : start + grid.batch]
        yield build_tables(batch, grid), len(batch)


@float64
def pull_back(points: Array, grid: Grid, first: Tables, second: Tables, factor: Array) -> Array:
    """The gradient, as (point, hyperparameter), of a function of these points' tables.

    Its derivatives with respect to the tables' whole batch are `first + factor * second`, with a
    factor for each point.
    """
    gradient = _run(_pull_back, grid, _filled(points, grid), first, second, _filled(factor, grid))
    return np.asarray(gradient)[: len(points)]


def _filled(rows: Array, grid: Grid) -> Array:
    return rows[np.minimum(np.arange(grid.batch), len(rows) - 1)]


def _run(function: Callable, grid: Grid, *arguments: Any) -> Any:
    """The grid's ends are arguments of the program, so that one serves every catalogue."""
    shape, ends = grid._replace(low=0, high=0), np.array(grid[:2])
    return traced_once(function, (shape,), ends, *arguments, is_kept=_is_ours(grid.model))


@cache
def _is_ours(model: Model) -> bool:
    """What a user's own model imports can change unseen, so its traces are never kept."""
    return model.is_built_in


def _build(shape: Grid, ends: Array, points: Array) -> tuple[Array, ...]:
    grid = shape._replace(low=ends[0], high=ends[1])
    *tables, unit = _for_each_point(partial(_tabulate, grid), grid, points)
    return *(field.astype(jnp.float32) for field in tables), unit


def _pull_back(
    shape: Grid, ends: Array, points: Array, first: Tables, second: Tables, factors: Array
) -> Array:
    grid = shape._replace(low=ends[0], high=ends[1])

    def of_point(point: Array, first: Tables, second: Tables, factor: Scalar) -> Array:
        derivatives = jax.tree.map(lambda one, other: one + factor * other, first, second)
        return jax.vjp(partial(_tabulate, grid), point)[1](derivatives)[0]

    return _for_each_point(of_point, grid, points, first, second, factors)


def _for_each_point(function: Callable, grid: Grid, *batches: Any) -> Any:
    """Take all the points at once, unless one point's slices already fill a CPU's cache."""
    if grid.model.components[2].evolves() and jax.default_backend() == "cpu":
        return jax.lax.map(lambda one: function(*one), batches)
    return jax.vmap(function)(*batches)


def _tabulate(grid: Grid, point: Array) -> Tables:
    """The tables of one point, in float64."""
    population, size = Population.of(point, grid.model), grid.distance_knots
    distance_scale = (size - 3) / (grid.high - grid.low + 1e-3)
    distance_start = grid.low - 0.5 / distance_scale
    distance = jnp.exp(distance_start + np.arange(size) / distance_scale)
    z = population.cosmology.redshift(distance, quick=size <= 512)
    along = population.distance_factor(z, distance)
    along_unit = _unit(along)

    masses, mass_unit, m_low, mass_scale = _tabulate_masses(population.mass, grid, z[-1])
    distances = [jnp.log(1 + z) + jnp.log(m_low), _in_range(along / along_unit)]

    rate, rate_scale = jnp.zeros(0), jnp.zeros(())
    if grid.in_redshift:
        farthest = jax.lax.stop_gradient(jnp.minimum(2 * z[-1], 1.01 * Z_MAX))
        rate_scale = (size - 3) / farthest**0.25
        knots = (np.maximum(np.arange(size), 1e-3) / rate_scale) ** 4
        rate = population.distance_factor(knots, population.cosmology.luminosity_distance(knots))
        rate = _in_range(rate / along_unit)
        distances.append(z)

    axes = Axes(mass_scale, jnp.log(m_low), distance_start, distance_scale, rate_scale)
    unit = mass_unit * along_unit
    return Tables(masses, jnp.stack(distances), rate, jnp.array(axes), unit)


def _tabulate_masses(model: Mass, grid: Grid, farthest: Scalar) -> tuple[Array, ...]:
    """A and B at the knots, the unit of their product, the lowest mass, and the mass scale."""
    size, n_slices = grid.mass_knots, grid.n_slices
    m_low, m_step, m_top = support_up_to(model, n_slices, farthest)
    if model.evolves():
        size //= 2
    # The step falls in the middle of a cell, where interpolation conserves the area.
    # The last two knots lie past the support, so that positions may be clipped to them.
    log_step, log_top = jnp.log(m_step / m_low), jnp.log(m_top / m_low)
    mass_scale = (jnp.floor((size - 3) * jnp.sqrt(log_step / log_top)) - 0.5) ** 2 / log_step
    # As one exponential, which the compiler cancels against the model's logarithms.
    mass = jnp.exp(jnp.log(m_low) + np.maximum(np.arange(size) ** 2.0, 1e-6) / mass_scale)
    primary, secondary = at_each_slice(
        model, n_slices, lambda one: (one.primary_factor(mass), one.secondary_factor(mass))
    )
    if grid.sharpened:
        primary, secondary = _sharpened(primary), _sharpened(secondary)
    # A is singular at the lowest masses. Where B is flushed to zero, it must not set A's unit.
    primary = jnp.where((secondary > _FLUSH * _unit(secondary)) | (mass > m_step), primary, 0)
    units = _unit(primary), _unit(secondary)
    factors = _in_range(jnp.stack([primary / units[0], secondary / units[1]])).reshape(2, -1, size)
    return factors, units[0] * units[1], m_low, mass_scale


def _sharpened(table: Array) -> Array:
    """Return a table whose linear interpolation is right on average, and not at the knots.

    Over a cell, interpolation overstates a smooth function by a twelfth of its second difference
    (the Euler-Maclaurin formula). That is taken off along each axis, but never over half a value.
    """
    for axis in range(table.ndim):
        widths = [(1, 1) if one == axis else (0, 0) for one in range(table.ndim)]
        excess = jnp.pad(jnp.diff(table, 2, axis=axis), widths) / 12
        table = jnp.maximum(table - excess, table / 2)
    return table


def _unit(values: Array) -> Array:
    """It cancels between a table and `Tables.unit`, so it needs no derivative."""
    return (jax.lax.stop_gradient(values).max() + 1e-100) / _PEAK


def _in_range(values: Array) -> Array:
    """Within what a float32 holds at full precision."""
    return jnp.where(values < _FLUSH, 0, jnp.minimum(values, 1e38))


def bends(table: Array) -> Array:
    """The change of a table's slope across each cell, along the last axis.

    A derivative that allows for it is accurate to the square of the cell's size. Of the second
    differences at a cell's two knots this is the smaller, or zero if their signs differ, so that a
    step does not disturb its neighbours (the minmod limiter of Roe 1986).
    """
    xp = namespace(table)
    second = xp.diff(table, 2)
    left, right = second[..., :-1], second[..., 1:]
    limited = xp.clip(left, xp.minimum(right, 0), xp.maximum(right, 0))
    edge = xp.zeros_like(table[..., :1])
    return xp.concatenate([edge, limited, edge, edge], axis=-1)


def slice_redshifts(count: int) -> Array:
    """The redshifts at which a mass model that evolves is tabulated."""
    share = np.linspace(0, SLICE_END, count)
    return np.expm1(SLICE_BEND * share / (1 - share))


def at_each_slice(mass: Mass, count: int, function: Callable[[Mass], Any]) -> Any:
    """A function of the mass model. If that evolves, each result gains an axis over the slices."""
    if not mass.evolves():
        return function(mass)
    return jax.vmap(lambda z: function(mass.at(z)))(slice_redshifts(count))


def support_up_to(mass: Mass, count: int, farthest: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The support of all the slices up to a redshift, with the step where it is today."""
    if not mass.evolves():
        return mass.support
    redshifts = jnp.minimum(slice_redshifts(count), farthest)
    low, step, top = jax.vmap(lambda z: mass.at(z).support)(redshifts)
    return low.min(), step[0], top.max()


def between_slices(n_slices: int, log_stretch: Array, read: Callable[[Array], Array]) -> Array:
    """Interpolate to s = ln(1 + z). `read` gives each node's value in the slice that it is told."""
    place = jnp.clip(log_stretch / ((log_stretch + SLICE_BEND) * SLICE_END), 0, 1) * (n_slices - 1)
    first = jnp.minimum(place.astype(jnp.int32), n_slices - 2)
    return read(first) * (first + 1 - place) + read(first + 1) * (place - first)
