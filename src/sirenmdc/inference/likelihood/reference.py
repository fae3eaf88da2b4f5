"""The likelihood as the study writes it, in plain JAX: no tables, no compression, no guards.

Equation numbers are those of "Pushing spectral siren cosmology into the third-generation era: a
blinded mock data challenge". No fit calls this, since it is a hundred times slower than the
kernels. Each of them is tested against it, for its value and for its gradient. Call it with JAX in
double precision.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, Scalar
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.models.mass import Mass
from sirenmdc.models.population import Population


def log_likelihood(
    population: Population, events: Events, injections: Injections, step_width: Scalar = 0.0
) -> Scalar:
    """Eq. 1: ln L = -N_exp + sum_i ln(T I_i), for an observing time T."""
    time = events.observing_time_yr
    n_expected = expected_count(population, injections, time, step_width)
    return -n_expected + jnp.sum(jnp.log(time * event_integrals(population, events, step_width)))


def event_integrals(population: Population, events: Events, step_width: Scalar = 0.0) -> Array:
    """Eq. 6: I_i is the mean over event i's posterior samples of rate / prior."""
    n_samples = np.diff(events.offsets)
    owner = np.repeat(np.arange(len(n_samples)), n_samples)
    terms = rate(population, events.samples, step_width) / jnp.exp(events.samples.log_density)
    return jax.ops.segment_sum(terms, owner, len(n_samples)) / n_samples


def expected_count(
    population: Population, injections: Injections, time: float, step_width: Scalar = 0.0
) -> Scalar:
    """Eq. 7: N_exp is T times the mean over all injections of rate / draw density, where found."""
    terms = rate(population, injections.found, step_width) / jnp.exp(injections.found.log_density)
    return time * jnp.sum(terms) / injections.total_generated


def rate(population: Population, draws: Draws, step_width: Scalar = 0.0) -> Array:
    """Mergers per year, per unit detector-frame masses and luminosity distance.

    That is R0 psi(z) dVc/dz p(m1, m2 | z) / [(1 + z)^3 ddL/dz].
    """
    z = population.cosmology.redshift(draws.luminosity_distance)

    def mass_density(mass_1: Scalar, mass_2: Scalar, z: Scalar) -> Scalar:
        model = population.mass.at(z)
        primary = _across_the_step(model, model.primary_factor, mass_1, step_width)
        return primary * _across_the_step(model, model.secondary_factor, mass_2, step_width)

    masses = jax.vmap(mass_density)(draws.mass_1_det / (1 + z), draws.mass_2_det / (1 + z), z)
    return masses * population.distance_factor(z, draws.luminosity_distance)


def _across_the_step(model: Mass, factor: Callable, mass: Scalar, width: Scalar) -> Scalar:
    """A factor of the mass density, with its step at m_high made a ramp, `width` long in ln m.

    A sharp step has no derivative, though samples cross it as m_high or H0 changes. The kernels'
    tables take it in one cell, which is about 0.1% in mass.
    """
    _, step, _ = model.support
    offset = jnp.log(mass / step)
    below, above = (factor(step * jnp.exp(side * width)) for side in (-0.5, 0.5))
    ramp = below + (above - below) * (0.5 + offset / (width + 1e-100))
    return jnp.where(abs(offset) < width / 2, ramp, factor(mass))
