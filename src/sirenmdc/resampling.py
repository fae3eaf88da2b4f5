"""The steps of sequential Monte Carlo that the fits and the events' own sampler share.

Importance weights are always given as logarithms.
"""

import numpy as np
from scipy.optimize import brentq

from sirenmdc.arrays import Array

_KEPT_EFFICIENCY = 0.5
"""The share of the effective sample size that each step of the temperature keeps."""


def efficiency(log_weight: Array) -> float:
    """Return Kish's effective sample size, as a share of the number of weights."""
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.sum() ** 2 / (weight @ weight) / len(weight))


def resample(log_weight: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` rising indices, by systematic resampling."""
    cumulative = np.cumsum(np.exp(log_weight - log_weight.max(), dtype=float))
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


def longest_step(log_ratio: Array, limit: float) -> float:
    """Return the power of some density ratios that halves the effective sample size, or the limit.

    This is the adaptive tempering of Del Moral, Doucet and Jasra (2006). Particles at which the
    ratio is zero are lost at any power, and do not count.
    """
    log_ratio = log_ratio[np.isfinite(log_ratio)]

    def surplus(log_step: float) -> float:
        return efficiency(np.exp(log_step) * log_ratio) - _KEPT_EFFICIENCY

    if surplus(np.log(limit)) > 0:
        return limit
    return min(float(np.exp(brentq(surplus, -100, np.log(limit), xtol=0.02))), limit)
