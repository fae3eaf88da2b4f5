"""Importance weights, always given as logarithms."""

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax

from sirenmdc.arrays import Array

_FEWEST_FOR_A_TAIL = 50


def efficiency(log_weight: Array) -> float:
    """Kish's effective sample size, as a share of the number of weights."""
    return float(1 / (len(log_weight) * np.sum(softmax(log_weight) ** 2)))


def resample(log_weight: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices, by systematic resampling."""
    cumulative = np.cumsum(softmax(log_weight))
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


def pareto_k(log_weight: Array) -> float:
    """The shape of the weights' upper tail (Vehtari et al. 2024). Above 0.7 they cannot be trusted.

    Weights that are nearly all alike have no tail.
    """
    distinct = np.unique(log_weight[np.isfinite(log_weight)])
    if len(distinct) < _FEWEST_FOR_A_TAIL:
        return -np.inf
    weights = np.exp(distinct - distinct.max())
    return float(array_stats.pareto_khat(weights[None], r_eff=1, tail="right"))
