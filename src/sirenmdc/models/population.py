"""The one population density that the simulator, the estimators and the plots all use."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, Scalar, float64, namespace, running_integral
from sirenmdc.models.cosmology import Z_MAX, Cosmology
from sirenmdc.models.mass import Mass
from sirenmdc.models.rate import Rate
from sirenmdc.models.registry import STANDARD, Model

_GRID = np.linspace(0, 1, 2**15)
_REDSHIFT_KNOTS = 256
_SOURCES_AT_ONCE = 2048


class Population(NamedTuple):
    cosmology: Cosmology
    mass: Mass
    evolution: Rate
    R0: Scalar

    @classmethod
    def at(cls, point: Mapping[str, Scalar], model: Model = STANDARD) -> Population:
        """From the hyperparameters by name. A vector may be given whole, or by its elements."""
        expansion, propagation, mass, evolution = (
            part.from_point(point) for part in model.components
        )
        return cls(Cosmology(expansion, propagation), mass, evolution, point["R0"])

    @classmethod
    def of(cls, row: Array, model: Model) -> Population:
        """From the hyperparameters in the order of `model.names`."""
        point = dict(zip(model.names, row, strict=True))
        # One look-up for each vector compiles faster than stacking its elements again.
        whole = {name: namespace(row).asarray(row)[model.columns(name)] for name in model.vectors}
        return cls.at(point | whole, model)

    def redshift_rate(self, z: Array, distance: Array) -> Array:
        """Mergers per detector-frame year and unit z: R0 psi(z) dVc/dz / (1 + z)."""
        volume = self.cosmology.volume_element(z, distance)
        return self.R0 * self.evolution(z) * volume / (1 + z) * (z <= Z_MAX)

    def distance_factor(self, z: Array, distance: Array) -> Array:
        """What turns p(m1, m2) into a rate per unit detector-frame masses and distance."""
        jacobian = (1 + z) ** 2 * self.cosmology.distance_slope(z, distance)
        return self.redshift_rate(z, distance) / jacobian

    def rate(self, mass_1_det: Array, mass_2_det: Array, distance: Array) -> Array:
        """Mergers per detector-frame year, per unit detector-frame masses and Gpc."""
        z = self.cosmology.redshift(distance)
        density = _each_at_its_redshift if self.mass.evolves() else joint_density
        masses = density(self.mass, mass_1_det / (1 + z), mass_2_det / (1 + z), z)
        return masses * self.distance_factor(z, distance) * (mass_2_det <= mass_1_det)

    def yearly_count(self) -> float:
        return float(self._cumulative_rate(_GRID[::31])[-1][-1])

    def draw(self, unit: Array) -> tuple[Array, Array, Array]:
        """Detector-frame masses and luminosity distance, from (n, 3) uniform numbers."""
        z, distance, count = self._cumulative_rate(_GRID)
        stretch = 1 + np.interp(unit[:, 0] * count[-1], count, z)
        if self.mass.evolves():
            mass_1, mass_2 = _draw_evolving(self.mass, np.log(stretch), unit[:, 1:])
        else:
            mass_1, mass_2 = _draw_masses(self.mass, unit[:, 1:])
        return mass_1 * stretch, mass_2 * stretch, np.interp(stretch - 1, z, distance)

    def _cumulative_rate(self, grid: Array) -> tuple[Array, Array, Array]:
        """Redshifts, their distances, and the yearly count of mergers within them."""
        z = 1e-6 * (Z_MAX / 1e-6) ** grid
        distance = self.cosmology.luminosity_distance(z)
        per_log_z = z * self.redshift_rate(z, distance)
        return z, distance, running_integral(per_log_z, np.log(z))


def joint_density(mass: Mass, mass_1: Array, mass_2: Array, z: Array) -> Array:
    """p(m1, m2) for source-frame masses at one redshift, if m2 <= m1."""
    then = mass.at(z)
    return then.primary_factor(mass_1) * then.secondary_factor(mass_2)


@float64
def _each_at_its_redshift(mass: Mass, *coordinates: Array) -> Array:
    """Each source needs a normalisation of its own, so only some are held in memory at a time."""
    import jax

    columns = jax.numpy.broadcast_arrays(*coordinates)
    rows = [column.ravel() for column in columns]
    density = jax.lax.map(lambda row: joint_density(mass, *row), rows, batch_size=_SOURCES_AT_ONCE)
    return namespace(*coordinates, *mass).asarray(density.reshape(columns[0].shape))


def _draw_masses(model: Mass, unit: Array) -> Array:
    low, step, high = model.support
    mass = np.unique(np.r_[low * (high / low) ** (_GRID**2), step, np.nextafter(step, np.inf)])
    primary = running_integral(model.primary(mass), mass)
    secondary = running_integral(model.secondary_factor(mass), mass)
    mass_1 = np.interp(unit[:, 0] * primary[-1], primary, mass)
    mass_2 = np.interp(unit[:, 1] * np.interp(mass_1, mass, secondary), secondary, mass)
    return np.array([mass_1, mass_2])


def _draw_evolving(model: Mass, log_stretch: Array, unit: Array) -> Array:
    """A source's masses lie between those that its numbers give at the knots on either side."""
    step, masses = np.log1p(Z_MAX) / _REDSHIFT_KNOTS, np.zeros(unit.T.shape)
    for knot in range(_REDSHIFT_KNOTS + 1):
        share = 1 - abs(log_stretch / step - knot)
        near = share > 0
        masses[:, near] += share[near] * _draw_masses(model.at(np.expm1(knot * step)), unit[near])
    return masses
