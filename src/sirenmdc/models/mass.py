"""Distributions of source-frame masses: what one must give, and the usual way to build one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, Scalar, apart, gauss_legendre, namespace
from sirenmdc.models.component import Component

_NODES, _WEIGHTS = gauss_legendre(48)
_CELL_NODES, _CELL_WEIGHTS = gauss_legendre(2)
_CELLS = 256
_CELL_STARTS = np.arange(_CELLS)[:, None] / _CELLS


class Mass(Component, ABC):
    """The joint density is `primary_factor(m1) * secondary_factor(m2)`, for m2 <= m1."""

    @property
    @abstractmethod
    def support(self) -> tuple[Scalar, Scalar, Scalar]:
        """The lowest mass, the mass at which the density has a step, and the highest mass."""

    @abstractmethod
    def primary(self, mass_1: Array) -> Array:
        """p(m1)."""

    @abstractmethod
    def primary_factor(self, mass_1: Array) -> Array:
        """p(m1) over the integral of `secondary_factor` up to m1."""

    @abstractmethod
    def secondary_factor(self, mass_2: Array) -> Array: ...

    def at(self, z: Scalar) -> Mass:
        """The distribution at one redshift. A model that overrides this evolves."""
        return self

    @classmethod
    def evolves(cls) -> bool:
        return cls.at is not Mass.at


class Edge(NamedTuple):
    """The window S(m), which rises smoothly from 0 at the mass `low` to 1 at `low + width`."""

    low: Scalar
    width: Scalar

    @classmethod
    def of(cls, low: Scalar, width: Scalar) -> Edge:
        """An edge under 0.001 solar masses wide is computed as that, which is as good as a step."""
        return cls(low, namespace(width).maximum(width, 1e-3))

    def __call__(self, mass: Array) -> Array:
        return _window((mass - self.low) / self.width)


class SmoothedMass(Mass):
    """p(m1) ~ S(m1) mixture(m1), and p(m2 | m1) ~ m2^beta S(m2) up to m_high.

    The window S rises from m_low to m_low + delta_m, which must lie below m_high.
    """

    beta: Scalar
    delta_m: Scalar
    m_low: Scalar
    m_high: Scalar

    @abstractmethod
    def mixture(self, mass: Array) -> Array:
        """In any unit. It may have a step at m_high."""

    @property
    def top(self) -> Scalar:
        """The mass at which the mixture ends."""
        return self.m_high

    def area(self) -> Scalar:
        """Of the mixture, from m_low to the top."""
        pieces = (self.m_low, self.m_high), (self.m_high, self.top)
        return sum(log_spaced_integral(self.mixture, low, high) for low, high in pieces)

    @property
    def support(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.m_low, self.m_high, self.top

    @property
    def edge(self) -> Edge:
        """The low-mass edge of the primary."""
        return Edge.of(self.m_low, self.delta_m)

    @property
    def secondary_edge(self) -> Edge:
        """The low-mass edge of the secondary, which is the primary's unless a model says not."""
        return self.edge

    def primary(self, mass_1: Array) -> Array:
        return self.edge(mass_1) * self._mixture(mass_1) / self._primary_norm()

    def primary_factor(self, mass_1: Array) -> Array:
        """The S(m1) that p(m1) and that integral have in common is cancelled."""
        return self._mixture(mass_1) / (self._secondary_norm(mass_1) * self._primary_norm())

    def secondary_factor(self, mass_2: Array) -> Array:
        return self._windowed_power_law(mass_2)

    def _secondary_norm(self, mass_1: Array) -> Array:
        """The integral of m^beta S(m) up to m1, over S(m1), for the secondary's window S."""
        xp = namespace(mass_1, *self)
        low, width = self.secondary_edge
        x = np.linspace(0, 1, _CELLS + 1)
        inner = low + width * (_CELL_STARTS + _CELL_NODES / _CELLS)
        below = xp.cumsum(self._windowed_power_law(inner) @ _CELL_WEIGHTS) * width / _CELLS
        # Over its integrand the integral starts as x^2, so that the root interpolates well.
        integrand = self._windowed_power_law(low + width * x[1:])
        root = xp.concatenate([xp.zeros(1), xp.sqrt(below / integrand)])
        position = xp.clip((mass_1 - low) / width, 1e-9, 1) * _CELLS
        cell = xp.minimum(position.astype(int), _CELLS - 1)
        root, cell, fraction = map(apart, (root, cell, position - cell))
        norm = apart(root[cell] + fraction * (root[cell + 1] - root[cell])) ** 2
        knee = low + width
        norm *= xp.exp(self.beta * xp.log(xp.minimum(mass_1, knee)))
        # Below the knee the rest of the norm is far smaller than this integral's rounding.
        norm += (mass_1 > knee) * power_integral(
            self.beta, knee, xp.clip(mass_1, knee, self.m_high)
        )
        return norm

    def _windowed_power_law(self, mass_2: Array) -> Array:
        xp = namespace(mass_2, *self)
        power_law = xp.exp(self.beta * xp.log(mass_2))
        return self.secondary_edge(mass_2) * power_law * (mass_2 <= self.m_high)

    def _mixture(self, mass: Array) -> Array:
        return self.mixture(mass) * ((mass > self.m_low) & (mass <= self.top))

    def _primary_norm(self) -> Scalar:
        """The mixture's area, less what the window takes away."""
        low, width = self.edge
        removed = (1 - _window(_NODES)) * self._mixture(low + width * _NODES)
        return self.area() - width * (removed @ _WEIGHTS)


def _window(x: Array) -> Array:
    """0 for x <= 0, 1 / (1 + exp(1/x + 1/(x-1))) between, and 1 for x >= 1."""
    xp = namespace(x)
    inside = xp.clip(x, 1 / 300, 1 - 1 / 300)
    return (x > 0) / (1 + xp.exp(1 / inside + 1 / (inside - 1)))


def log_spaced_integral(
    function: Callable[[Array], Array], low: Scalar, high: Scalar, cells: int = _CELLS
) -> Scalar:
    """The integral of a smooth function of mass, by Gauss's rule in cells that are even in ln m."""
    xp = namespace(low, high)
    span = xp.log(high / low)
    mass = low * xp.exp(span * (np.arange(cells)[:, None] + _CELL_NODES) / cells)
    return span * (mass * function(mass) @ _CELL_WEIGHTS).mean()


def power_integral(slope: Scalar, low: Scalar, high: Array) -> Array:
    """The integral of m^slope from low to high. It and its gradient are right at slope = -1 too."""
    xp = namespace(slope, low, high)
    power = slope + 1 + xp.where(xp.abs(slope + 1) < 1e-9, 2e-9, 0)
    return low**power * xp.expm1(power * xp.log(high / low)) / power
