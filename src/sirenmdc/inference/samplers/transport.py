"""A map that turns a cloud of points in a box into a nearly Gaussian one.

It is a triangular transport map (Parno and Marzouk 2018), with quadratic terms.
"""

from importlib import import_module
from math import isqrt
from typing import NamedTuple

import numpy as np
import scipy.special

from sirenmdc.arrays import Array, namespace, repeat

_REACH = 3.0
_RIDGE = 8.0
_POINTS_A_TERM, _MAX_CURVED = 8, 20
_MAX_PROBIT = 7.0
"""Past this, a point is too close to the box to be told from it, and counts as outside."""


class Box(NamedTuple):
    """The bounds of each coordinate. The probit of a place in the box has no bounds."""

    low: Array
    high: Array

    def holds(self, position: Array) -> Array:
        return np.all((position >= self.low) & (position <= self.high), axis=1)

    def probit(self, position: Array) -> Array:
        unit = (position - self.low) / (self.high - self.low)
        return np.clip(scipy.special.ndtri(np.clip(unit, 0, 1)), -_MAX_PROBIT, _MAX_PROBIT)

    def position(self, probit: Array) -> Array:
        return np.clip(self.low + (self.high - self.low) * scipy.special.ndtr(probit), *self)

    def stretch(self, probit: Array) -> Array:
        """The derivative of the position in its probit."""
        return (self.high - self.low) * np.exp(-_log_stretch(probit))


def products(white: Array) -> Array:
    """Of each pair of coordinates, levelling off outside the cloud. Later coordinates come last."""
    soft = _REACH * namespace(white).tanh(white / _REACH)
    later, earlier = np.tril_indices(white.shape[1])
    return soft[:, later] * soft[:, earlier]


def n_curved(n_points: int) -> int:
    """How many coordinates may have quadratic terms, if those are fitted to so many points."""
    return min(_side(n_points // _POINTS_A_TERM), _MAX_CURVED)


class Transport:
    """Takes from each coordinate what a quadratic in the earlier ones predicts of it.

    That straightens curved ridges, such as the one in H0 and Om0. A coordinate that presses on
    the box is first stretched over the whole line by the probit; with `unbounded`, all are. Only
    the first coordinates enter the quadratic, if the points are too few to fit a term to each pair.
    """

    def __init__(self, cloud: Array, box: Box, *, unbounded: bool = False) -> None:
        (count, size), self._low, self._width = cloud.shape, box.low, box.high - box.low
        unit = self._unit(cloud)
        self._mean, self._deviation = unit.mean(axis=0), unit.std(axis=0) + 1e-12
        self._stretched, self._offset, self._scale = np.zeros(size, bool), *np.zeros((2, size))
        curved = min(size, n_curved(count))
        self._linear, self._quadratic = np.zeros((size, size)), np.zeros((size, _pairs(curved)))
        standard, white = (unit - self._mean) / self._deviation, np.empty_like(unit)
        for i, column in enumerate(unit.T):
            pairs = products(white[:, : min(i, curved)])
            known = np.column_stack([np.ones(count), standard[:, :i], pairs])
            penalties = np.r_[np.full(1 + i, 1e-6), np.full(pairs.shape[1], _RIDGE)]
            candidates = np.column_stack([column, scipy.special.ndtri(column)])
            fitted = np.linalg.solve(known.T @ known + np.diag(penalties), known.T @ candidates)
            residuals = candidates - known @ fitted
            # Unseen points are predicted less well than those that were fitted.
            scales = residuals.std(axis=0) * (1 + len(fitted) / count) + 1e-12
            gain = np.log(scales[0] / scales[1]) + _log_stretch(candidates[:, 1]).mean()
            best = int(unbounded or gain > 0)
            self._stretched[i], self._scale[i] = best, scales[best]
            self._offset[i], self._linear[i, :i] = fitted[0, best], fitted[1 : i + 1, best]
            self._quadratic[i, : pairs.shape[1]] = fitted[i + 1 :, best]
            white[:, i] = residuals[:, best] / scales[best]

    @property
    def log_volume(self) -> float:
        """What `whiten` and `restore` leave out of the log of the Jacobian is minus this."""
        return float(np.log(self._scale * self._width).sum())

    def whiten(self, position: Array) -> tuple[Array, Array]:
        """The points, and the log of the map's Jacobian at them, less a constant."""
        unit = self._unit(position)
        value = np.where(self._stretched, scipy.special.ndtri(unit), unit)
        white = value - self._offset - (unit - self._mean) / self._deviation @ self._linear.T
        pairs, soft = np.empty((self._quadratic.shape[1], len(unit))), np.empty(unit.T.shape)
        for i, (row, scale) in enumerate(zip(self._quadratic, self._scale, strict=True)):
            white[:, i] = (white[:, i] - row[: _pairs(i)] @ pairs[: _pairs(i)]) / scale
            if _pairs(i) < len(pairs):
                soft[i] = _REACH * np.tanh(white[:, i] / _REACH)
                pairs[_pairs(i) : _pairs(i + 1)] = soft[: i + 1] * soft[i]
        return white, _log_stretch(value) @ self._stretched

    def restore(self, white: Array) -> tuple[Array, Array]:
        """The inverse of `whiten`, with the same Jacobian. It takes JAX arrays too."""
        xp = namespace(white)
        ndtr = (scipy.special if xp is np else import_module("jax.scipy.special")).ndtr
        pull, stretched = xp.asarray(self._linear / self._deviation), xp.asarray(self._stretched)

        def settle(i: int, value: Array) -> Array:
            column = value[:, i, None]
            return value + xp.where(stretched[i], ndtr(column), column) * pull[:, i]

        curved = white[:, : _side(self._quadratic.shape[1])]
        value = products(curved) @ self._quadratic.T + self._scale * white
        value = repeat(settle, len(pull), value + self._offset - pull @ self._mean)
        unit = xp.where(self._stretched, ndtr(value), value)
        outside = (self._stretched & (abs(value) > _MAX_PROBIT)).any(axis=1)
        log_jacobian = xp.where(outside, np.inf, _log_stretch(value) @ self._stretched)
        return self._low + self._width * unit, log_jacobian

    def _unit(self, position: Array) -> Array:
        return np.clip((position - self._low) / self._width, 1e-15, 1 - 1e-15)


def _pairs(size: int) -> int:
    return size * (size + 1) // 2


def _side(pairs: int) -> int:
    """The most coordinates that have no more than so many pairs."""
    return (isqrt(8 * pairs + 1) - 1) // 2


def _log_stretch(probit: Array) -> Array:
    return probit**2 / 2 + np.log(2 * np.pi) / 2
