"""Flat universes without radiation."""

from abc import ABC, abstractmethod

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import Component, parameter


class Expansion(Component, ABC):
    H0: Scalar

    @abstractmethod
    def hubble(self, z: Array) -> Array:
        """H(z) in km/s/Mpc."""


class FlatLCDM(Expansion):
    """H = H0 sqrt(Om0 (1+z)^3 + (1 - Om0) f(z)), where f, the dark energy's density, is 1."""

    Om0: Scalar

    def hubble(self, z: Array) -> Array:
        density = self.Om0 * (1 + z) ** 3 + (1 - self.Om0) * self.dark_energy(z)
        return self.H0 * namespace(density).sqrt(density)

    def dark_energy(self, z: Array) -> Array:
        return 1.0


class FlatWCDM(FlatLCDM):
    """f = (1+z)^(3 (1 + w0))."""

    w0: Scalar = parameter(
        (-3.0, -0.3), valid=(-5.0, 0.0), drawn=(-1.2, -0.8), neutral=-1.0, symbol="w_0"
    )

    def dark_energy(self, z: Array) -> Array:
        xp = namespace(z, *self)
        return xp.exp(3 * (1 + self.w0) * xp.log(1 + z))


class FlatW0Wa(FlatWCDM):
    """The equation of state is w0 + wa z / (1+z)."""

    wa: Scalar = parameter(
        (-3.0, 2.0), valid=(-5.0, 3.0), drawn=(-0.8, 0.4), neutral=0.0, symbol="w_a"
    )

    def dark_energy(self, z: Array) -> Array:
        xp = namespace(z, *self)
        return xp.exp(3 * ((1 + self.w0 + self.wa) * xp.log(1 + z) - self.wa * z / (1 + z)))
