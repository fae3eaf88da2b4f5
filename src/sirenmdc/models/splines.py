"""Cubic splines through values at fixed knots, and a smoothness prior for those values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sirenmdc.arrays import Array, apart, namespace

MAX_KNOTS = 200
_FEW = 8
"""With up to this many values, JAX differentiates a matrix product faster than a look-up."""
_CLOSEST = 0.005
"""The least distance between knots, in the logarithm in which the built-in splines are taken."""


class Spline:
    """The cubic spline through some values at the knots. It is constant outside them.

    The value at the knot of index `pinned` is zero and no hyperparameter, since a normalisation or
    R0 would undo a constant. The spline levels off at its last knot, and at its first too if it
    `starts_flat`. Otherwise it starts with no curvature.
    """

    def __init__(
        self, knots: Sequence[float] | Array, pinned: int | None = 0, starts_flat: bool = False
    ) -> None:
        self.knots, self.pinned, self.starts_flat = np.array(knots, float), pinned, starts_flat
        if self.knots.ndim != 1 or len(self.knots) < 2 or not np.all(np.diff(self.knots) > 0):
            raise ValueError("give two or more knots, in rising order")
        self._is_free = np.arange(len(self.knots)) != pinned
        self.size = int(self._is_free.sum())

    def __call__(self, values: Array, x: Array) -> Array:
        """The spline at x. The last axis of `values` runs over the knots that are not pinned."""
        if values.ndim > 1:
            return (self.basis(x) * values).sum(axis=-1)
        xp = namespace(values, x)
        if xp is not np and self.size <= _FEW:
            return self.basis(x) @ values
        cell, offset = self._locate(x)
        polynomials = xp.asarray(self._polynomials) @ values
        return apart(_cubic(apart(polynomials)[cell], offset))

    def basis(self, x: Array) -> Array:
        """The weight of each value in the spline at x, along a new last axis."""
        cell, offset = self._locate(x)
        polynomials = namespace(x).asarray(self._polynomials).swapaxes(1, 2)
        return apart(_cubic(polynomials[cell], offset[..., None]))

    def covariance(self, length: float) -> Array:
        """The covariance of the values, for a smooth random function less its pinned value.

        The function is a Gaussian process of unit variance with the Matern 3/2 correlation
        (1 + r) exp(-r), where r = sqrt(3) |x - x'| / length. Its slope is continuous, and it stays
        bounded where there are no data. More knots resolve the same prior more finely.
        """
        r = np.sqrt(3) * abs(self.knots - self.knots[:, None]) / length
        identity = np.eye(len(r))
        differences = identity[self._is_free] - identity[~self._is_free].sum(axis=0)
        return differences @ ((1 + r) * np.exp(-r)) @ differences.T

    def slopes(self) -> Array:
        """The matrix D for which exp(d D) slides a spline's features towards lower x by d.

        D turns the values into those of the spline that is nearest to their slope. The slide fades
        to nothing over the outer quarters of the span, since the ends cannot move.
        """
        edges = np.interp(
            np.arange(0, len(self.knots) - 0.9, 1 / 8), *zip(*enumerate(self.knots), strict=True)
        )
        middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)[:, None]
        inset = np.minimum(middles - edges[0], edges[-1] - middles) / np.ptp(edges)
        fading = np.sin(2 * np.pi * np.minimum(inset, 1 / 4))[:, None]
        slopes = fading * np.diff(self.basis(edges), axis=0) / widths
        return np.linalg.lstsq(self.basis(middles) * widths**0.5, slopes * widths**0.5)[0]

    @cached_property
    def _polynomials(self) -> Array:
        """(cell, power, value): turns the values into each cell's cubic, highest power first."""
        from scipy.interpolate import CubicSpline

        ends = "clamped" if self.starts_flat else "natural", "clamped"
        each_alone = np.eye(len(self.knots))[:, self._is_free]
        return CubicSpline(self.knots, each_alone, bc_type=ends).c.swapaxes(0, 1)

    def _locate(self, x: Array) -> tuple[Array, Array]:
        """The cell that each x lies in, and its distance from that cell's first knot."""
        xp = namespace(x)
        knots, inside = xp.asarray(self.knots), xp.clip(x, self.knots[0], self.knots[-1])
        steps = np.diff(self.knots)
        if np.ptp(steps) < 1e-12:
            cell = ((inside - self.knots[0]) / steps[0]).astype(int)
        else:
            cell = xp.searchsorted(knots, inside) - 1
        cell, inside = apart(xp.clip(cell, 0, len(steps) - 1)), apart(inside)
        return cell, inside - knots[cell]


def _cubic(coefficients: Array, x: Array) -> Array:
    cube, square, slope, constant = (coefficients[..., power] for power in range(4))
    return ((cube * x + square) * x + slope) * x + constant


def log_mass_knots(knots: Any, span: Any) -> Array:
    """ln m at the knots that a config gives: a list of masses, or a number of them over a span."""
    return _log_knots(knots, span, 0.0, (1.0, 1000.0), "masses")


def log_stretch_knots(knots: Any, span: Any) -> Array:
    """ln(1 + z) at the knots that a config gives, of which the first is today."""
    logs = _log_knots(knots, span, 1.0, (0.0, 100.0), "redshifts")
    if logs[0] != 0:
        raise ValueError("the knots in redshift must start at 0; add that")
    return logs


def _log_knots(knots: Any, span: Any, shift: float, limits: tuple[float, float], of: str) -> Array:
    is_list = isinstance(knots, tuple)
    count, given = (len(knots), knots) if is_list else (knots, span)
    if not (isinstance(count, int) and 2 <= count <= MAX_KNOTS):
        raise ValueError(f"give 2 to {MAX_KNOTS} knots, as a number or as a list of {of}")
    if not (is_list or (isinstance(span, tuple) and len(span) == 2)):
        raise ValueError("write the span of the knots as [first, last]")
    if not limits[0] <= min(given) <= max(given) <= limits[1]:
        raise ValueError(f"keep the knots to {of} from {limits[0]:g} to {limits[1]:g}")
    logs = np.log(np.add(given, shift))
    logs = logs if is_list else np.linspace(logs[0], logs[1], count)
    if np.diff(logs).min() < _CLOSEST:
        raise ValueError(f"the knots must rise, each by {_CLOSEST:.1%} or more; space them out")
    return logs
