"""Distances in a flat universe."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, gauss_legendre, namespace
from sirenmdc.models.expansion import Expansion
from sirenmdc.models.propagation import Propagation

Z_MAX = 100.0
_C_IN_GPC_KM_S_MPC = 299.792458
_NODES, _WEIGHTS = gauss_legendre(20)
_STEP = 1e-4
_Z_KNOTS = np.geomspace(1e-6, 2 * Z_MAX, 256)
_FEW_KNOTS = np.geomspace(1e-4, 2 * Z_MAX, 52)


class Cosmology(NamedTuple):
    """Distances are in Gpc. The luminosity distance is the one that gravitational waves measure."""

    expansion: Expansion
    propagation: Propagation = Propagation()

    def comoving_distance(self, z: Array) -> Array:
        """The integral of c dz / H, taken in u = (1 + z)^(-1/2), where it is smooth to z = inf."""
        xp = namespace(z, *self.expansion)
        span = -xp.expm1(-xp.log1p(z) / 2)
        u = 1 - xp.asarray(span)[..., None] * _NODES
        integrand = 2 / (u * u * u * self.expansion.hubble(1 / (u * u) - 1))
        return _C_IN_GPC_KM_S_MPC * span * (integrand @ _WEIGHTS)

    def luminosity_distance(self, z: Array) -> Array:
        return (1 + z) * self.comoving_distance(z) * self.propagation.ratio(z)

    def volume_element(self, z: Array, distance: Array) -> Array:
        """dVc/dz over the whole sky, at z and its luminosity distance."""
        comoving = distance / ((1 + z) * self.propagation.ratio(z))
        return 4 * np.pi * comoving**2 * _C_IN_GPC_KM_S_MPC / self.expansion.hubble(z)

    def distance_slope(self, z: Array, distance: Array) -> Array:
        """d(dL)/dz, at z and its luminosity distance."""
        ratio = self.propagation.ratio
        drift = (ratio(z + _STEP) - ratio(z - _STEP)) / (2 * _STEP * ratio(z))
        growth = (1 + z) * ratio(z) * _C_IN_GPC_KM_S_MPC / self.expansion.hubble(z)
        return distance * (1 / (1 + z) + drift) + growth

    def redshift(self, distance: Array, *, quick: bool = False) -> Array:
        """Cubic Hermite interpolation of ln z in ln dL, continued straight past its knots.

        It is good to 1e-6, or if `quick` to 3e-5 above z = 1e-4.
        """
        z = _FEW_KNOTS if quick else _Z_KNOTS
        xp = namespace(distance, *self.expansion, *self.propagation)
        knots = self.luminosity_distance(z)
        x, y = xp.log(knots), xp.log(z)
        slope = knots / (z * self.distance_slope(z, knots))
        wanted = xp.log(distance)
        inside = xp.clip(wanted, x[0], x[-1])
        options = {"method": "scan_unrolled"} if xp is not np else {}
        i = xp.clip(xp.searchsorted(x, inside, **options) - 1, 0, len(x) - 2)
        step, rise = x[i + 1] - x[i], y[i + 1] - y[i]
        t = (inside - x[i]) / step
        bend = (1 - t) * (slope[i] * step - rise) - t * (slope[i + 1] * step - rise)
        return xp.exp(y[i] + t * rise + t * (1 - t) * bend + wanted - inside)
