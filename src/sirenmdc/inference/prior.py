"""The hyperprior, in the coordinates that the sampler moves in.

R0 only scales the rate, so it is integrated out in closed form and drawn afterwards. The other
parameters are sampled as ln(value - origin). A change of cosmology rescales the masses and
1 + z, so the posterior's ridges are nearly straight in those coordinates.
"""

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv

from sirenmdc.arrays import Array
from sirenmdc.inference.mc import Estimate
from sirenmdc.inference.transport import Box
from sirenmdc.models.parameters import NAMES, PARAMETERS, Bounds


class Prior:
    """Uniform within the bounds. R0 is the last of `NAMES`."""

    def __init__(self, bounds: Bounds) -> None:
        self._low, self._high = np.array([bounds[name] for name in NAMES[:-1]]).T
        self._origin = np.array([PARAMETERS[name].origin for name in NAMES[:-1]])
        self.box = Box(np.log(self._low - self._origin), np.log(self._high - self._origin))
        self._rate_bounds = np.array(bounds["R0"])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.log(rng.uniform(self._low, self._high, (count, len(self._low))) - self._origin)

    def log_density(self, position: Array) -> Array:
        inside = np.all((position >= self.box.low) & (position <= self.box.high), axis=1)
        return np.where(inside, position.sum(axis=1), -np.inf)

    def points(self, position: Array) -> Array:
        """Hyperparameters at R0 = 1, for rows of sampler coordinates inside the prior."""
        shape = np.clip(self._origin + np.exp(position), self._low, self._high)
        return np.column_stack([shape, np.ones(len(position))])

    def log_marginal(self, estimate: Estimate, n_events: int) -> Array:
        """ln of the likelihood integrated over R0, less a constant, from its value at R0 = 1."""
        count = estimate.n_expected
        _, (start, end) = self._rate_quantiles(count, n_events)
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = np.log(np.abs(end - start)) - (n_events + 1) * np.log(count)
            return np.where(count > 0, estimate.log_likelihood + count + inside, -np.inf)

    def draw_rate(self, count: Array, n_events: int, rng: np.random.Generator) -> Array:
        """R0, given the expected count at R0 = 1: a gamma distribution cut to the prior."""
        upper, (start, end) = self._rate_quantiles(count, n_events)
        quantile = start + (end - start) * rng.random(len(count))
        shape = n_events + 1
        expected = np.where(upper, gammainccinv(shape, quantile), gammaincinv(shape, quantile))
        return np.clip(expected / count, *self._rate_bounds)

    def _rate_quantiles(self, count: Array, n_events: int) -> tuple[Array, Array]:
        """Where the prior's bounds fall, counted from the nearer tail to keep their precision."""
        bounds = self._rate_bounds[:, None] * count
        upper = bounds[0] > n_events
        tails = gammaincc(n_events + 1, bounds), gammainc(n_events + 1, bounds)
        return upper, np.where(upper, *tails)
