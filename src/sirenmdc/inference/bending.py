"""Take out of a flexible model's posterior the bend that the probits put into it.

The likelihood's ridges are nearly straight in the positions. One of them trades the slope `alpha`
against a tilt of the spline, and a large catalogue makes it very thin. A position is a curved
function of its probit p, so in the probits such a ridge bends by more than its own width.

Each other coordinate is therefore shifted by its slope along the ridge times r(p), the part of the
position that is not linear in p. A parameter shifts only those that are better measured than it is,
so the Jacobian is triangular, and its determinant is 1.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sirenmdc.arrays import Array

_FARTHEST_CENTRE = 1.0
"""In probits. Nearer to a wall the position hardly changes, and r would have a huge slope."""


class Bend(NamedTuple):
    """Its methods take rows of coordinates."""

    axes: Array  # the columns that are probits
    centre: Array  # (axis,): where r and its slope are zero
    slopes: Array  # (axis, column)

    @classmethod
    def of(cls, mean: Array, covariance: Array, axes: Array) -> Bend:
        """Return the bend of a posterior that is Gaussian in the positions of these axes."""
        axes = axes[np.argsort(-covariance[axes, axes])]
        order = np.r_[axes, np.setdiff1d(np.arange(len(covariance)), axes)]
        root = np.linalg.cholesky(covariance[np.ix_(order, order)])
        slopes = np.zeros((len(axes), len(mean)))
        slopes[:, order] = np.tril(root / np.diag(root), -1).T[: len(axes)]
        return cls(axes, np.clip(mean[axes], -_FARTHEST_CENTRE, _FARTHEST_CENTRE), slopes)

    def bent(self, straight: Array) -> Array:
        return straight + self._shift(straight)

    def straight(self, bent: Array) -> Array:
        """Return the inverse of `bent`. Each round settles one more axis."""
        rows = bent.copy()
        for _ in self.axes:
            rows = bent - self._shift(rows)
        return rows

    def pull_back(self, straight: Array, gradient: Array) -> Array:
        """Turn a gradient in the bent coordinates into that in the straight ones."""
        slope_of_r = np.expm1((self.centre**2 - straight[:, self.axes] ** 2) / 2)
        result = gradient.copy()
        result[:, self.axes] += slope_of_r * (gradient @ self.slopes.T)
        return result

    def _shift(self, straight: Array) -> Array:
        probit, density = straight[:, self.axes], np.exp(-(self.centre**2) / 2) / np.sqrt(2 * np.pi)
        return ((ndtr(probit) - ndtr(self.centre)) / density - (probit - self.centre)) @ self.slopes
