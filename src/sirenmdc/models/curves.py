"""The functions of a population that a report draws."""

from collections.abc import Mapping

import numpy as np

from sirenmdc.arrays import Array, Scalar
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model

REDSHIFTS = np.arange(401) / 100
MASSES = np.geomspace(2, 200, 400)
_DRAWS = 400


def mass_curve(population: Population, z: float = 0.0) -> Array:
    """p(m1) at one redshift, by default today."""
    return population.mass.at(z).primary(MASSES)


def rate_curve(population: Population, z: Array = REDSHIFTS) -> Array:
    """Eq. 13 of the study."""
    return population.redshift_rate(z, population.cosmology.luminosity_distance(z))


def curves_at(point: Mapping[str, Scalar], model: Model) -> dict[str, Array]:
    population = Population.at(point, model)
    hubble = population.cosmology.expansion.hubble(REDSHIFTS)
    return {"hubble": hubble, "mass": mass_curve(population), "rate": rate_curve(population)}


def curves(samples: Mapping[str, Array], model: Model, count: int = _DRAWS) -> dict[str, Array]:
    """Each as (draw, knot), at some of the samples."""
    rows = np.linspace(0, len(samples["H0"]) - 1, count).astype(int)
    each = [curves_at({name: samples[name][row] for name in model.names}, model) for row in rows]
    return {name: np.array([one[name] for one in each], np.float32) for name in each[0]}
