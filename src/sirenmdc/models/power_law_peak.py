"""The standard model of the masses: a power law and a Gaussian peak."""

from typing import NamedTuple

from sirenmdc.arrays import Array, Scalar, gauss_legendre, namespace
from sirenmdc.models.mass import SmoothedMass, power_integral

_NODES, _WEIGHTS = gauss_legendre(48)
_WIDTHS = 5.0


class Peak(NamedTuple):
    """A Gaussian with unit area from `low` to five widths above both that and its mean."""

    mean: Scalar
    sigma: Scalar
    low: Scalar

    @property
    def end(self) -> Scalar:
        return namespace(*self).maximum(self.mean, self.low) + _WIDTHS * self.sigma

    def __call__(self, mass: Array) -> Array:
        xp = namespace(mass, *self)
        start = xp.maximum((self.low - self.mean) / self.sigma, -8.0)
        summit = xp.maximum(start, 0)

        def height(x: Array) -> Array:
            return xp.exp(xp.minimum(summit**2 - x**2, 0) / 2)

        span = summit + _WIDTHS - start
        area = self.sigma * span * (height(start + span * _NODES) @ _WEIGHTS)
        return height((mass - self.mean) / self.sigma) * (mass <= self.end) / area


class PowerLawPeak(SmoothedMass):
    """The mixture is (1 - lambda_g) P(m1) + lambda_g G(m1), each with unit area."""

    alpha: Scalar
    mu_g: Scalar
    sigma_g: Scalar
    lambda_g: Scalar

    @property
    def top(self) -> Scalar:
        return namespace(*self).maximum(self.m_high, Peak(self.mu_g, self.sigma_g, self.m_low).end)

    def mixture(self, mass: Array) -> Array:
        xp = namespace(mass, *self)
        power_law = xp.exp(-self.alpha * xp.log(mass)) * (mass <= self.m_high)
        power_law /= power_integral(-self.alpha, self.m_low, self.m_high)
        return (1 - self.lambda_g) * power_law + self.lambda_g * self.peak(mass)

    def peak(self, mass: Array) -> Array:
        return Peak(self.mu_g, self.sigma_g, self.m_low)(mass)

    def area(self) -> Scalar:
        return 1.0
