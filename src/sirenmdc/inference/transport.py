"""A map that turns a cloud of points in a box into a nearly Gaussian one."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from sirenmdc.arrays import Array

_REACH = 3.0
_RIDGE = 8.0


class Box(NamedTuple):
    low: Array
    high: Array


class _Coordinate(NamedTuple):
    unbounded: bool  # whether the box's range is first stretched over the whole line
    coefficients: Array
    scale: float


class Transport:
    """Takes from each coordinate what a quadratic in the earlier ones predicts of it.

    That straightens curved ridges, such as the one in H0 and Om0. A coordinate that presses on
    the box is first stretched by the probit function. The quadratic levels off outside the cloud.
    """

    def __init__(self, cloud: Array, box: Box) -> None:
        self._low, self._width = box.low, box.high - box.low
        unit = self._unit(cloud)
        self._mean, self._deviation = unit.mean(axis=0), unit.std(axis=0) + 1e-12
        self._coordinates: list[_Coordinate] = []
        features = _Features(*cloud.shape)
        for i, column in enumerate(unit.T):
            known = features.known
            normal = known @ known.T + np.diag(features.penalties)
            candidates = np.stack([column, ndtri(column)])
            coefficients = np.linalg.solve(normal, known @ candidates.T).T
            residuals = candidates - coefficients @ known
            # Unseen points are predicted less well than those that were fitted.
            scales = residuals.std(axis=1) * (1 + len(known) / len(cloud)) + 1e-12
            gain = np.log(scales[0] / scales[1]) + _log_stretch(candidates[1]).mean()
            best = int(gain > 0)
            self._coordinates.append(_Coordinate(bool(best), coefficients[best], scales[best]))
            features.add(residuals[best] / scales[best], self._standard(column, i))

    def whiten(self, position: Array) -> tuple[Array, Array]:
        """The points, and the log of the map's Jacobian at them, less a constant."""
        features, white = _Features(*position.shape), np.empty_like(position)
        log_jacobian = np.zeros(len(position))
        for i, column in enumerate(self._unit(position).T):
            unbounded, coefficients, scale = self._coordinates[i]
            value = ndtri(column) if unbounded else column
            log_jacobian += _log_stretch(value) if unbounded else 0
            white[:, i] = (value - coefficients @ features.known) / scale
            features.add(white[:, i], self._standard(column, i))
        return white, log_jacobian

    def restore(self, white: Array) -> tuple[Array, Array]:
        """The inverse of `whiten`, with the same Jacobian."""
        features, unit = _Features(*white.shape), np.empty_like(white)
        log_jacobian = np.zeros(len(white))
        for i, (unbounded, coefficients, scale) in enumerate(self._coordinates):
            value = coefficients @ features.known + scale * white[:, i]
            unit[:, i] = ndtr(value) if unbounded else value
            # Too close to the box to be told from it: the point counts as outside.
            unit[unbounded & (abs(value) > 7), i] = -1
            log_jacobian += _log_stretch(value) if unbounded else 0
            features.add(white[:, i], self._standard(unit[:, i], i))
        return self._low + self._width * unit, log_jacobian

    def _unit(self, position: Array) -> Array:
        return np.clip((position - self._low) / self._width, 1e-15, 1 - 1e-15)

    def _standard(self, unit: Array, i: int) -> Array:
        return (unit - self._mean[i]) / self._deviation[i]


class _Features:
    """What the coordinates so far offer to predict the next one with."""

    def __init__(self, count: int, dimension: int) -> None:
        self._rows = np.ones((1 + dimension * (dimension + 3) // 2, count))
        self._soft = np.empty((dimension, count))
        self.penalties, self._added = [1e-6], 0

    @property
    def known(self) -> Array:
        return self._rows[: len(self.penalties)]

    def add(self, white: Array, standard: Array) -> None:
        i, first = self._added, len(self.penalties)
        self._soft[i] = _REACH * np.tanh(white / _REACH)
        self._rows[first] = standard
        self._rows[first + 1 : first + i + 2] = self._soft[: i + 1] * self._soft[i]
        self.penalties += [1e-6] + [_RIDGE] * (i + 1)
        self._added += 1


def _log_stretch(probit: Array) -> Array:
    return probit**2 / 2 + np.log(2 * np.pi) / 2
