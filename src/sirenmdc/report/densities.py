"""Densities of two parameters, estimated on a grid, and their contours."""

from collections.abc import Iterable

import numpy as np
from contourpy import contour_generator

from sirenmdc.arrays import Array
from sirenmdc.models.expansion import FlatLCDM
from sirenmdc.report.story import Samples

PIVOT = 1.5
"""The redshift near which spectral sirens measure H(z) best."""
_CELLS = 256


def smoothed_histogram(x: Array, y: Array, bins: int, width: float) -> Array:
    """Count samples of the unit square as (x, y), and blur that by a Gaussian so many bins wide."""
    inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
    cells = (x[inside] * bins).astype(int) * bins + (y[inside] * bins).astype(int)
    counts = np.bincount(cells, minlength=bins**2).reshape(bins, bins)
    blur = np.exp(-((np.subtract.outer(np.arange(bins), np.arange(bins)) / width) ** 2) / 2)
    blur = np.where(blur > 1e-12, blur, 0) / blur.sum(axis=0)
    return blur @ counts @ blur.T


def contours(x: Array, y: Array, values: Array, levels: Iterable[float]) -> list[list[Array]]:
    """Return for each level its lines, each as (point, 2), from values given as (y, x)."""
    generator = contour_generator(x, y, values)
    return [list(generator.lines(level)) for level in levels]


class CosmologyDensity:
    """The density of (H0, Om0), from a Gaussian kernel with Scott's width.

    It is estimated in (ln H(1.5), Om0), where the ridge is nearly straight, on a grid in which the
    samples have a unit covariance.
    """

    def __init__(self, samples: Samples) -> None:
        straight = self._straight(samples["H0"], samples["Om0"])
        self._mean, root = (
            straight.mean(axis=1, keepdims=True),
            np.linalg.cholesky(np.cov(straight)),
        )
        white, width = np.linalg.solve(root, straight - self._mean), straight.shape[1] ** (-1 / 6)
        span = 2 * (abs(white).max() + 5 * width)
        self._to_unit = np.linalg.inv(span * root)
        x, y = white / span + 0.5
        counts = smoothed_histogram(x, y, _CELLS, width / span * _CELLS)
        self._density = counts * _CELLS**2 * np.linalg.det(self._to_unit) / straight.shape[1]
        self._at_samples = self(samples["H0"], samples["Om0"])

    def __call__(self, H0: Array, Om0: Array) -> Array:
        unit = self._to_unit @ (self._straight(H0.ravel(), Om0.ravel()) - self._mean) + 0.5
        cell, rest = np.divmod(np.clip(unit * _CELLS - 0.5, 0, _CELLS - 1.001), 1)
        (i, j), (s, t) = cell.astype(int), rest
        low, high = (
            (1 - t) * self._density[k, j] + t * self._density[k, j + 1] for k in (i, i + 1)
        )
        return ((1 - s) * low + s * high).reshape(H0.shape) / H0

    def level(self, share: float) -> float:
        """Return the density above which that share of the posterior lies."""
        return float(np.quantile(self._at_samples, 1 - share))

    def figure_of_merit(self) -> float:
        """Return the inverse of the 68% region's area."""
        return float(1 / np.mean((self._at_samples > self.level(0.6827)) / self._at_samples))

    @staticmethod
    def _straight(H0: Array, Om0: Array) -> Array:
        return np.stack([np.log(FlatLCDM(H0, Om0).hubble(PIVOT)), Om0])
