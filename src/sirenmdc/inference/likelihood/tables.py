"""The population's rate as four tables, so that a sample costs four look-ups.

The rate is A(ln m1_det - s) B(ln m2_det - s) C(ln dL), where s = ln(1 + z) depends on ln dL.
The mass tables are even in sqrt(ln(m / m_low)), which resolves the sharpest low-mass edge.

Each cell holds a value and its rise to the next, in float32, so that a look-up is one 64-bit load.
If the masses evolve, A and B have a slice for each of some redshifts, and are read between two.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.likelihood import slices
from sirenmdc.models.cosmology import Z_MAX
from sirenmdc.models.population import Population
from sirenmdc.models.registry import STANDARD, Model

BATCH, BUILT_AT_ONCE = 32, 16
_PEAK, _FLUSH = 1e35, 1e-35
"""A, B and C are scaled to use the whole range of a float32."""

T = TypeVar("T", "Tables", "RedshiftTables")


class Grid(NamedTuple):
    """The range of ln dL that the tables must cover, their length, and what they tabulate."""

    low: float
    high: float
    size: int
    model: Model = STANDARD


class Tables(NamedTuple):
    """The first axis of each field runs over hyperparameter points."""

    mass: Array  # (2, size, 2), or (2, slice, size, 2): A and B
    distance: Array  # (2, size, 2): s + ln m_low, and C
    mass_scale: Array  # squared position per unit ln(m / m_low)
    distance_start: Array
    distance_scale: Array  # position per unit ln dL
    log_low: Array  # ln m_low
    unit: Array  # of a product of A, B and C

    def in_units(self, sums: Array) -> Array:
        """From (2, point, group) sums of products of the tables, and of their squares."""
        return sums * np.stack([self.unit, self.unit**2])[..., None]


class RedshiftTables(NamedTuple):
    """What `kde` needs besides."""

    redshift: Array  # (size, 2): z, on the grid of ln dL
    rate: Array  # (size, 2): C in the units of `Tables`, even in z^(1/4)
    rate_scale: Array  # position per unit z^(1/4)


def build_tables(points: Array, grid: Grid) -> Tables:
    """For rows of hyperparameters, in the order of the model's names."""
    return _in_one_shape(_build, points, grid)


def build_redshift_tables(points: Array, grid: Grid) -> RedshiftTables:
    return _in_one_shape(_build_in_redshift, points, grid)


@float64
def _in_one_shape(build: Callable[..., T], points: Array, grid: Grid) -> T:
    padded = np.resize(points, (-(-len(points) // BUILT_AT_ONCE), BUILT_AT_ONCE, points.shape[1]))
    parts = [build(part, *grid) for part in padded]
    return jax.tree.map(lambda *fields: np.concatenate(fields)[: len(points)], *parts)


def _for_many_points(build: Callable[..., T]) -> Callable[..., T]:
    return jax.jit(jax.vmap(build, in_axes=(0, None, None, None, None)), static_argnums=(3, 4))


@_for_many_points
def _build(point: Array, low: float, high: float, size: int, model: Model) -> Tables:
    population = Population.of(point, model)
    start, distance_scale, z, along = _along_distance(population, low, high, size)
    n_slices = int(np.clip(size // 21, 24, 192))
    m_low, m_step, m_top = slices.support(population.mass, n_slices, z[-1])
    if population.mass.evolves():
        size //= 2
    # The step falls in the middle of a cell, where interpolation conserves the area.
    # The last two knots lie past the support, so that positions may be clipped to them.
    log_step, log_top = jnp.log(m_step / m_low), jnp.log(m_top / m_low)
    mass_scale = (jnp.floor((size - 3) * jnp.sqrt(log_step / log_top)) - 0.5) ** 2 / log_step
    mass = m_low * jnp.exp(np.arange(size) ** 2 / mass_scale)
    primary, secondary = slices.tabulate(
        population.mass,
        n_slices,
        lambda one: (one.primary_factor(mass), one.secondary_factor(mass)),
    )
    # A is singular at the lowest masses. Where B is flushed to zero, it must not set A's unit.
    matters = (secondary > _FLUSH * _unit(secondary)) | (mass > m_step)
    factors = primary * matters, secondary, along
    units = jnp.array(list(map(_unit, factors)))
    *masses, along = (factor / unit for factor, unit in zip(factors, units, strict=True))
    distances = jnp.stack([jnp.log(1 + z) + jnp.log(m_low), along])
    return Tables(
        _cells(jnp.stack(masses)),
        _cells(distances),
        mass_scale,
        start,
        distance_scale,
        jnp.log(m_low),
        units.prod(),
    )


@_for_many_points
def _build_in_redshift(
    point: Array, low: float, high: float, size: int, model: Model
) -> RedshiftTables:
    population = Population.of(point, model)
    _, _, z, along = _along_distance(population, low, high, size)
    rate_scale = (size - 3) / jnp.minimum(2 * z[-1], 1.01 * Z_MAX) ** 0.25
    knots = (np.maximum(np.arange(size), 1e-3) / rate_scale) ** 4
    rate = population.distance_factor(knots, population.cosmology.luminosity_distance(knots))
    return RedshiftTables(_cells(z), _cells(rate / _unit(along)), rate_scale)


def _along_distance(population: Population, low: float, high: float, size: int) -> tuple:
    """The grid's start and scale, and z and C at its knots."""
    scale = (size - 3) / (high - low + 1e-3)
    start = low - 0.5 / scale
    distance = jnp.exp(start + np.arange(size) / scale)
    z = population.cosmology.redshift(distance, quick=size <= 512)
    return start, scale, z, population.distance_factor(z, distance)


def _unit(values: Array) -> Array:
    return (values.max() + 1e-100) / _PEAK


@partial(jnp.vectorize, signature="(n)->(n,k)")
def _cells(values: Array) -> Array:
    values = jnp.where(abs(values) < _FLUSH, 0, jnp.minimum(values, 1e38)).astype(jnp.float32)
    return jnp.stack([values, jnp.diff(values, append=values[-1])], axis=-1)
