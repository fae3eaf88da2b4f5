"""The Gaussian that stands for a posterior, given the data's information and the fit's priors."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from sirenmdc.arrays import Array
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.registry import Model

_STEP, _MAX_STEP = 1e-3, 0.01
"""Of a difference, as a share of the default prior's width; and the most, in a vector."""
_SWEEPS = 40


class FreeParameters:
    """A fit's free parameters, less the scales of its smoothness priors, which are held."""

    def __init__(self, model: Model, priors: Mapping[str, Marginal]) -> None:
        self.model, self.smoothness = model, model.smoothness(priors)
        self.priors = [priors[name] for name in model.names]
        scales = {one.scale_column for one in self.smoothness}
        self.columns = np.array(
            [i for i, prior in enumerate(self.priors) if not (prior.is_fixed or i in scales)]
        )
        self.low, self.high, self.mean, self.sigma = np.array(self.priors)[self.columns].T

    def neighbours(self, point: Array) -> tuple[Array, Array]:
        """Return two sets of rows: a small step below the point in each parameter, and above."""
        below, above = np.tile(point, (2, len(self.columns), 1))
        for row, column in enumerate(self.columns):
            name, value = self.model.names[column], point[column]
            one = self.model.parameters[name]
            step = _STEP * (value if name == "R0" else np.ptp(one.span))
            step = min(step, _MAX_STEP) if one.vector else step
            ends = np.clip([value - step, value + step], *one.valid)
            below[row, column], above[row, column] = ends
        return below, above

    def prior_residuals(self, points: Array) -> Array:
        """Return numbers that the Gaussian priors make unit Gaussian, along a last axis."""
        each = (points[..., self.columns] - self.mean) / self.sigma
        return np.concatenate([each, *(one.whiten(points) for one in self.smoothness)], axis=-1)

    def covariance(self, point: Array, information: Array) -> Array:
        """Return the covariance of the Gaussian about the point, cut to the priors' ranges."""
        steps = np.eye(len(point))[self.columns]
        slopes = self.prior_residuals(point + steps) - self.prior_residuals(point)
        width = self.high - self.low
        scale = np.outer(width, width)
        # Noise can leave the information slightly negative along what the data do not measure.
        values, vectors = np.linalg.eigh(information * scale)
        precision = vectors * np.maximum(values, 0) @ vectors.T + slopes @ slopes.T * scale
        return _cut_to_a_box(precision, (self.low - point[self.columns]) / width) * scale

    def deviations(self, point: Array, covariance: Array) -> Array:
        """Return every parameter's standard deviation, which is 0 if it is fixed."""
        deviations = np.zeros(len(point))
        deviations[self.columns] = np.sqrt(np.diag(covariance))
        for one, measured in zip(self.smoothness, self._measured(point, covariance), strict=True):
            low, high, _, sigma = self.priors[one.scale_column]
            if low < high:
                precision = (2 * np.sum(measured**2) + sigma**-2) * (high - low) ** 2
                start = (low - point[[one.scale_column]]) / (high - low)
                variance = _cut_to_a_box(np.array([[precision]]), start).item()
                deviations[one.scale_column] = (high - low) * np.sqrt(variance)
        return deviations

    def with_likeliest_scales(self, point: Array, covariance: Array) -> Array:
        """Return the point with its smoothness priors' scales nearer to the best (MacKay 1992)."""
        moved = point.copy()
        for one, measured in zip(self.smoothness, self._measured(point, covariance), strict=True):
            # The noise of a real catalogue adds the second term to the vector's squared length.
            length = np.sum(one.whiten(point) ** 2) + np.sum(measured * (1 - measured))
            change = np.log((length + 1e-9) / (measured.sum() + 1e-9)) / 2
            low, high, *_ = self.priors[one.scale_column]
            moved[one.scale_column] = np.clip(point[one.scale_column] + change, low, high)
        return moved

    def _measured(self, point: Array, covariance: Array) -> list[Array]:
        """Return, for each smooth vector, the share of each mode's variance that data remove."""
        shares = []
        for one in self.smoothness:
            rows: Array = np.searchsorted(self.columns, one.columns)
            whiten = np.linalg.inv(one.root) * np.exp(-point[one.scale_column])
            left = np.linalg.eigvalsh(whiten @ covariance[np.ix_(rows, rows)] @ whiten.T)
            shares.append(np.clip(1 - left, 0, 1))
        return shares


def _cut_to_a_box(precision: Array, start: Array) -> Array:
    """Return the covariance of a Gaussian about 0, within the unit box whose corner is `start`.

    Each pair of walls is replaced by the Gaussian factor that gives its parameter the same mean and
    variance, in turn (expectation propagation; Cunningham, Hennig and Lacoste-Julien 2011).
    """
    walls, pulls = np.full(len(start), 12.0), 12 * (start + 0.5)
    for _ in range(_SWEEPS):
        covariance = np.linalg.inv(precision + np.diag(walls))
        variance = np.diag(covariance)
        others = np.maximum(1 / variance - walls, 1e-4)
        others_pull = covariance @ pulls / variance - pulls
        mean, variance = _cut_moments(others_pull / others, others**-0.5, start)
        walls += (np.maximum(1 / variance - others, 0) - walls) / 2
        pulls += (mean / variance - others_pull - pulls) / 2
    return covariance


def _cut_moments(mean: Array, deviation: Array, start: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of Gaussians that are cut to [start, start + 1]."""
    mean = np.clip(mean, start - 4 * deviation, start + 1 + 4 * deviation)
    ends = (np.array([start, start + 1]) - mean) / deviation
    heights = np.exp(-(ends**2) / 2) / (np.sqrt(2 * np.pi) * (ndtr(ends[1]) - ndtr(ends[0])))
    shift = heights[0] - heights[1]
    variance = 1 + ends[0] * heights[0] - ends[1] * heights[1] - shift**2
    return mean + deviation * shift, deviation**2 * variance
