"""The population's rate as four tables, so that a sample costs four look-ups.

The rate is A(ln m1_det - s) B(ln m2_det - s) C(ln dL), where s = ln(1 + z) depends on ln dL.
The mass tables are even in sqrt(ln(m / m_low)), which resolves the sharpest low-mass edge.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.models.parameters import NAMES
from sirenmdc.models.population import Population

BATCH = 32


class Grid(NamedTuple):
    """The range of ln dL that the tables must cover, and their length."""

    low: float
    high: float
    size: int


class Tables(NamedTuple):
    """The first axis of each field runs over hyperparameter points."""

    mass: Array  # (2, size): A and B
    distance: Array  # (2, size): s + ln m_low, and C
    mass_scale: Array  # squared position per unit ln(m / m_low)
    distance_start: Array
    distance_scale: Array  # position per unit ln dL


@float64
def build_tables(points: Array, grid: Grid) -> Tables:
    """For up to `BATCH` rows of hyperparameters, in the order of `NAMES`."""
    padded = points if len(points) == 1 else np.resize(points, (BATCH, len(NAMES)))
    return Tables(*(np.asarray(table)[: len(points)] for table in _build(padded, *grid)))


@partial(jax.jit, static_argnums=3)
@partial(jax.vmap, in_axes=(0, None, None, None))
def _build(point: Array, low: float, high: float, size: int) -> Tables:
    population = Population.at(dict(zip(NAMES, point, strict=True)))
    m_low, m_step, m_top = population.mass.support
    # The step falls in the middle of a cell, where interpolation conserves the area.
    # The last two knots lie past the support, so that positions may be clipped to them.
    log_step, log_top = jnp.log(m_step / m_low), jnp.log(m_top / m_low)
    mass_scale = (jnp.floor((size - 3) * jnp.sqrt(log_step / log_top)) - 0.5) ** 2 / log_step
    mass = m_low * jnp.exp(np.arange(size) ** 2 / mass_scale)
    factors = population.mass.primary_factor(mass), population.mass.secondary_factor(mass)

    distance_scale = (size - 3) / (high - low + 1e-3)
    start = low - 0.5 / distance_scale
    distance = jnp.exp(start + np.arange(size) / distance_scale)
    z = population.cosmology.redshift(distance)
    along = jnp.log((1 + z) * m_low), population.distance_factor(z, distance)
    return Tables(jnp.stack(factors), jnp.stack(along), mass_scale, start, distance_scale)
