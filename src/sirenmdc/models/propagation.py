"""How the distance that gravitational waves measure differs from that of light."""

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import Component, parameter


class Propagation(Component):
    """General relativity's, in which it does not."""

    def ratio(self, z: Array) -> Array:
        """Of the first to the second. Their product with light's distance must rise with z."""
        return 1.0


class Xi0N(Propagation):
    """The ratio is Xi0 + (1 - Xi0) / (1+z)^n (Belgacem, Dirian, Foffa and Maggiore 2018)."""

    Xi0: Scalar = parameter(
        (0.3, 5.0), valid=(0.2, 20.0), drawn=(0.7, 1.8), neutral=1.0, symbol=r"\Xi_0"
    )
    n: Scalar = parameter((0.5, 5.0), valid=(0.0, 6.0), drawn=(1.0, 3.0), symbol="n")

    def ratio(self, z: Array) -> Array:
        xp = namespace(z, *self)
        return self.Xi0 + (1 - self.Xi0) * xp.exp(-self.n * xp.log1p(z))
