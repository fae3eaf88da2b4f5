"""The prior of one hyperparameter."""

from math import inf, log, pi
from statistics import NormalDist
from typing import NamedTuple

from sirenmdc.arrays import Array

_NORMAL = NormalDist()


class Marginal(NamedTuple):
    """A Gaussian cut to [low, high]. Uniform if sigma is infinite, and fixed if low = high."""

    low: float
    high: float
    mean: float = 0.0
    sigma: float = inf

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    @property
    def log_norm(self) -> float:
        """Of exp(-((x - mean) / sigma)^2 / 2) over the range."""
        if self.sigma == inf:
            return log(self.high - self.low)
        start, end = self._tails
        return log((end - start) * self.sigma) + log(2 * pi) / 2

    def quantile(self, unit: Array) -> Array:
        from scipy.special import ndtri

        if self.sigma == inf:
            return self.low + (self.high - self.low) * unit
        start, end = self._tails
        return self.mean + self.sigma * ndtri(start + (end - start) * unit)

    @property
    def _tails(self) -> list[float]:
        return [_NORMAL.cdf((bound - self.mean) / self.sigma) for bound in self[:2]]
