"""How the merger rate changes with redshift."""

from abc import ABC, abstractmethod

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import Component, with_ranges
from sirenmdc.models.parameters import PARAMETERS


class Rate(Component, ABC):
    @abstractmethod
    def __call__(self, z: Array) -> Array:
        """The rate per comoving volume and source-frame time, over its value today."""


class Madau(Rate):
    """psi(z) = [1 + (1+z_p)^-s] (1+z)^gamma / [1 + ((1+z)/(1+z_p))^s], with s = gamma + kappa.

    Its slope in ln(1 + z) is gamma well below z_p, and -kappa well above. For s < 0 that formula
    would exchange the two, so there both brackets take |s| and are inverted.
    """

    gamma: Scalar
    kappa: Scalar
    z_p: Scalar

    def __call__(self, z: Array) -> Array:
        xp = namespace(z, *self)
        sign = xp.where(self.gamma + self.kappa < 0, -1.0, 1.0)
        steepness = sign * (self.gamma + self.kappa)
        log_stretch, log_peak = xp.log(1 + z), xp.log1p(self.z_p)
        today, then = (1 + xp.exp(steepness * (x - log_peak)) for x in (0.0, log_stretch))
        return xp.exp(self.gamma * log_stretch + sign * xp.log(today / then))


class PowerLaw(Rate):
    """psi(z) = (1+z)^gamma at all redshifts, as the LVK fits to today's catalogues.

    The secret draw is shallow, since nothing turns the rate over: at gamma = 2.7 there would be
    tens of millions of mergers a year.
    """

    gamma: Scalar = with_ranges(PARAMETERS["gamma"], (-10.0, 10.0), drawn=(0.5, 1.5))

    def __call__(self, z: Array) -> Array:
        xp = namespace(z, *self)
        return xp.exp(self.gamma * xp.log1p(z))
