"""Score tests of a fitted model against wider ones: Neyman's (1959) C(alpha) test, for a catalogue.

Let f be any functions of a merger's true parameters, and s_i their mean over event i's samples,
reweighted to the population. If the population is right, the s_i are independent, and their mean is
mu, the mean of f over the detected population, which the injections give. The catalogue's score is

    U = sum_i (s_i - mu).

The first few functions are the scores of the fitted parameters, and the rest are departures from
the model. A departure is tested by its residual after regression on the former, which is the part
of it that no change of the fitted parameters can absorb.

The variance of U is estimated twice. The events' own scatter is too small where they are absent,
and the population's variance is too small beside one rare event. The larger of the two is used,
which keeps the test sound for a few events, and costs nothing for many.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sirenmdc.arrays import Array

_RIDGE = 0.05
"""A fitted direction is left to its prior if the data give under this share of its precision."""
_PSEUDO_EVENTS = 5
"""The regression sees so many events' worth of the population too, in case the events are few."""
_LEAST_VARIANCE = 1.0
"""A departure that the catalogue cannot measure to within a factor of e is not tested."""


class Moments(NamedTuple):
    """The catalogue's scores along some directions, and the estimates of their covariance."""

    score: Array  # U
    scatter: Array  # sum_i (s_i - mu)(s_i - mu)^T, which has the noise of the samples in it
    deficit: Array  # the population's estimate of that, less the events' own
    noise: Array  # the covariance of N mu, from the finite number of injections
    of_one_merger: Array  # the covariance of f over the detected population

    def along(self, directions: Array) -> Moments:
        """Return the moments of the linear combinations that are the columns of `directions`."""
        return Moments(self.score @ directions, *(directions.T @ m @ directions for m in self[1:]))

    @property
    def variances(self) -> Array:
        return np.diag(self.scatter + self.noise) + np.maximum(np.diag(self.deficit), 0)

    @property
    def information(self) -> Array:
        """The events' own estimate of the covariance of U, with a unit prior on each direction."""
        return self.scatter + self.noise + _LEAST_VARIANCE * np.eye(len(self.score))

    @property
    def significances(self) -> Array:
        """Each score in units of its error, or zero if it is too poorly measured to be tested."""
        variances = self.variances
        return (variances > _LEAST_VARIANCE) * self.score / np.sqrt(variances + _LEAST_VARIANCE)

    def separate_p_values(self) -> Array:
        """Return the two-sided p-value of each direction alone."""
        return chdtrc(1, self.significances**2)

    def joint_p_value(self) -> float:
        """Return the p-value of the chi-square of all the directions that can be tested."""
        values, vectors = np.linalg.eigh(self.information)
        whitening = vectors / np.sqrt(values)
        # Both estimates are diagonal on these axes, so the larger can be taken on each.
        deficits, axes = np.linalg.eigh(whitening.T @ self.deficit @ whitening)
        root = (vectors * np.sqrt(values)) @ axes * np.sqrt(1 + np.maximum(deficits, 0))
        variances, directions = np.linalg.eigh(root @ root.T)
        tested = variances > 2 * _LEAST_VARIANCE
        chi_square = np.sum((self.score @ directions)[tested] ** 2 / variances[tested])
        return float(chdtrc(tested.sum(), chi_square)) if tested.any() else 1.0


def moments(of_events: Array, event_squares: Array, injections: WeightedMoments) -> Moments:
    """Return the moments from the s_i, as (event, direction), and the events' summed <f f^T>."""
    count, mean = len(of_events), injections.mean
    centred, total = of_events - mean, of_events.sum(axis=0)
    about_mean = event_squares - np.outer(total, mean) - np.outer(mean, total - count * mean)
    # The variance of f is that of the s_i, plus the mean of its variance within one event.
    deficit = count * injections.covariance - about_mean
    noise = count**2 * injections.covariance_of_mean
    return Moments(centred.sum(axis=0), centred.T @ centred, deficit, noise, injections.covariance)


class WeightedMoments:
    """The moments of f over the injections, which are added a part at a time."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((2, size + 1, size + 1))

    def add(self, values: Array, weights: Array) -> None:
        """Add rows of f. The weights of all the parts must sum to 1."""
        padded = np.column_stack([values, np.ones(len(values), values.dtype)])
        for total in self._sums:
            padded = padded * np.sqrt(weights).astype(values.dtype)[:, None]
            total += padded.T @ padded

    @property
    def mean(self) -> Array:
        return self._sums[0, -1, :-1] / self._sums[0, -1, -1]

    @property
    def covariance(self) -> Array:
        return self._about_mean(self._sums[0])

    @property
    def covariance_of_mean(self) -> Array:
        return self._about_mean(self._sums[1])

    def _about_mean(self, sums: Array) -> Array:
        centring = np.vstack([np.eye(len(sums) - 1), -self.mean])
        return centring.T @ sums @ centring


def regress(whole: Moments, n_fitted: int) -> tuple[Moments, Array]:
    """Return the departures' residuals, and how the fit would answer a unit of each departure.

    The fitted directions come first, each in units of the posterior's width. The second array is
    (fitted direction, departure).
    """
    covariance = whole.scatter + whole.noise + _PSEUDO_EVENTS * whole.of_one_merger
    information = covariance[:n_fitted, :n_fitted] + _RIDGE * np.eye(n_fitted)
    response = -np.linalg.solve(information, covariance[:n_fitted, n_fitted:])
    return whole.along(np.vstack([response, np.eye(len(whole.score) - n_fitted)])), response


def mend(residuals: Moments, per_unit: Array, freed: Array) -> tuple[Array, Array]:
    """Return how far some quantities would move if some departures were fitted, and the errors.

    The departures' amplitudes take one Newton step from zero, under a prior of unit variance.
    `per_unit` is each quantity's answer to each departure, as (departure, quantity).
    """
    some = residuals.along(np.eye(len(freed))[:, freed])
    per_score = np.linalg.solve(some.information, per_unit[freed])
    return some.score @ per_score, np.sqrt(np.sum(per_unit[freed] * per_score, axis=0))
