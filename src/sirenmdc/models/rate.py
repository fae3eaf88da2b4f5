"""How the merger rate changes with redshift."""

from abc import ABC, abstractmethod

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import Component


class Rate(Component, ABC):
    @abstractmethod
    def __call__(self, z: Array) -> Array:
        """The rate per comoving volume and source-frame time, over its value today."""


class Madau(Rate):
    """psi(z) = [1 + (1+z_p)^-s] (1+z)^gamma / [1 + ((1+z)/(1+z_p))^s], with s = gamma + kappa."""

    gamma: Scalar
    kappa: Scalar
    z_p: Scalar

    def __call__(self, z: Array) -> Array:
        xp = namespace(z, *self)
        slope = self.gamma + self.kappa
        log_stretch, log_peak = xp.log(1 + z), xp.log1p(self.z_p)
        turnover = 1 + xp.exp(slope * (log_stretch - log_peak))
        return (1 + xp.exp(-slope * log_peak)) * xp.exp(self.gamma * log_stretch) / turnover
