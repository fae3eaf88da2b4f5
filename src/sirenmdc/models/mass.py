"""The power-law-plus-peak distribution of source-frame masses."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, Scalar, gauss_legendre, namespace

_NODES, _WEIGHTS = gauss_legendre(48)
_CELL_NODES, _CELL_WEIGHTS = gauss_legendre(2)
_CELLS = 256
_PEAK_WIDTHS = 5.0


class PowerLawPeak(NamedTuple):
    """p(m1) ~ S(m1) [(1 - lambda_g) P(m1) + lambda_g G(m1)], and p(m2 | m1) ~ m2^beta S(m2).

    The window S rises from m_low to m_low + delta_m, which must lie below m_high. The joint
    density is `primary_factor(m1) * secondary_factor(m2)` for m2 <= m1.
    """

    alpha: Scalar
    beta: Scalar
    delta_m: Scalar
    m_low: Scalar
    m_high: Scalar
    mu_g: Scalar
    sigma_g: Scalar
    lambda_g: Scalar

    @property
    def support(self) -> tuple[Scalar, Scalar, Scalar]:
        """The lowest mass, the mass at which the density has a step, and the highest mass."""
        return self.m_low, self.m_high, namespace(*self).maximum(self.m_high, self._peak_end)

    def primary(self, mass_1: Array) -> Array:
        """p(m1)."""
        return self._window(mass_1) * self._mixture(mass_1) / self._primary_norm()

    def primary_factor(self, mass_1: Array) -> Array:
        """p(m1) over the normalisation of p(m2 | m1), with their common S(m1) cancelled."""
        xp = namespace(mass_1, *self)
        x = np.linspace(0, 1, _CELLS + 1)
        inner = self.m_low + self.delta_m * (x[:-1, None] + _CELL_NODES / _CELLS)
        below = xp.cumsum(self.secondary_factor(inner) @ _CELL_WEIGHTS) * self.delta_m / _CELLS
        # Over its integrand the integral starts as x^2, so that the root interpolates well.
        integrand = self.secondary_factor(self.m_low + self.delta_m * x[1:])
        root = xp.concatenate([xp.zeros(1), xp.sqrt(below / integrand)])
        position = xp.clip((mass_1 - self.m_low) / self.delta_m, 1e-9, 1) * _CELLS
        cell = xp.minimum(position.astype(int), _CELLS - 1)
        norm = (root[cell] + (position - cell) * (root[cell + 1] - root[cell])) ** 2
        knee = self.m_low + self.delta_m
        norm *= xp.exp(self.beta * xp.log(xp.minimum(mass_1, knee)))
        # Below the knee the rest of the norm is far smaller than this integral's rounding.
        norm += (mass_1 > knee) * _power_integral(
            self.beta, knee, xp.clip(mass_1, knee, self.m_high)
        )
        return self._mixture(mass_1) / (norm * self._primary_norm())

    def secondary_factor(self, mass_2: Array) -> Array:
        xp = namespace(mass_2, *self)
        return self._window(mass_2) * xp.exp(self.beta * xp.log(mass_2)) * (mass_2 <= self.m_high)

    @property
    def _peak_end(self) -> Scalar:
        return self.mu_g + _PEAK_WIDTHS * self.sigma_g

    def _window(self, mass: Array) -> Array:
        return _window((mass - self.m_low) / self.delta_m)

    def _mixture(self, mass: Array) -> Array:
        xp = namespace(mass, *self)
        power_law = xp.exp(-self.alpha * xp.log(mass)) * (mass <= self.m_high)
        power_law /= _power_integral(-self.alpha, self.m_low, self.m_high)
        start = xp.maximum((self.m_low - self.mu_g) / self.sigma_g, -8.0)
        span = _PEAK_WIDTHS - start
        area = self.sigma_g * span * (xp.exp(-((start + span * _NODES) ** 2) / 2) @ _WEIGHTS)
        peak = xp.exp(-(((mass - self.mu_g) / self.sigma_g) ** 2) / 2) * (mass <= self._peak_end)
        return ((1 - self.lambda_g) * power_law + self.lambda_g * peak / area) * (mass > self.m_low)

    def _primary_norm(self) -> Scalar:
        """The mixture has unit area, less what the window takes away."""
        removed = (1 - _window(_NODES)) * self._mixture(self.m_low + self.delta_m * _NODES)
        return 1 - self.delta_m * (removed @ _WEIGHTS)


def _window(x: Array) -> Array:
    """0 for x <= 0, 1 / (1 + exp(1/x + 1/(x-1))) between, and 1 for x >= 1."""
    xp = namespace(x)
    inside = xp.clip(x, 1 / 300, 1 - 1 / 300)
    return (x > 0) / (1 + xp.exp(1 / inside + 1 / (inside - 1)))


def _power_integral(slope: Scalar, low: Scalar, high: Array) -> Array:
    """The integral of m^slope from low to high, also at slope = -1."""
    xp = namespace(slope, low, high)
    power = xp.where(xp.abs(slope + 1) < 1e-9, 1e-9, slope + 1)
    return low**power * xp.expm1(power * xp.log(high / low)) / power
