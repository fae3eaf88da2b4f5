"""The one population density that the simulator, the estimators and the plots all use."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sirenmdc.arrays import Array, Scalar
from sirenmdc.models.cosmology import Z_MAX, FlatLCDM
from sirenmdc.models.mass import PowerLawPeak
from sirenmdc.models.rate import Madau

_GRID = np.linspace(0, 1, 2**15)


class Population(NamedTuple):
    cosmology: FlatLCDM
    mass: PowerLawPeak
    evolution: Madau
    R0: Scalar

    @classmethod
    def at(cls, point: Mapping[str, Scalar]) -> "Population":
        """From the hyperparameters by name."""
        return cls(
            FlatLCDM(*(point[name] for name in FlatLCDM._fields)),
            PowerLawPeak(*(point[name] for name in PowerLawPeak._fields)),
            Madau(*(point[name] for name in Madau._fields)),
            point["R0"],
        )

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
        primary = self.mass.primary_factor(mass_1_det / (1 + z))
        secondary = self.mass.secondary_factor(mass_2_det / (1 + z))
        return primary * secondary * self.distance_factor(z, distance) * (mass_2_det <= mass_1_det)

    def yearly_count(self) -> float:
        return float(self._cumulative_rate(_GRID[::31])[-1][-1])

    def draw(self, unit: Array) -> tuple[Array, Array, Array]:
        """Detector-frame masses and luminosity distance, from (n, 3) uniform numbers."""
        z, distance, count = self._cumulative_rate(_GRID)
        stretch = 1 + np.interp(unit[:, 0] * count[-1], count, z)

        low, step, high = self.mass.support
        mass = np.unique(np.r_[low * (high / low) ** (_GRID**2), step, np.nextafter(step, np.inf)])
        primary = cumulative_trapezoid(self.mass.primary(mass), mass, initial=0)
        secondary = cumulative_trapezoid(self.mass.secondary_factor(mass), mass, initial=0)
        mass_1 = np.interp(unit[:, 1] * primary[-1], primary, mass)
        mass_2 = np.interp(unit[:, 2] * np.interp(mass_1, mass, secondary), secondary, mass)
        return mass_1 * stretch, mass_2 * stretch, np.interp(stretch - 1, z, distance)

    def _cumulative_rate(self, grid: Array) -> tuple[Array, Array, Array]:
        """Redshifts, their distances, and the yearly count of mergers within them."""
        z = 1e-6 * (Z_MAX / 1e-6) ** grid
        distance = self.cosmology.luminosity_distance(z)
        per_log_z = z * self.redshift_rate(z, distance)
        return z, distance, cumulative_trapezoid(per_log_z, np.log(z), initial=0)
