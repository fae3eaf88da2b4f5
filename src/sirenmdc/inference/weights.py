"""Importance weights, always given as logarithms."""

import numpy as np
from scipy.special import softmax
from scipy.stats import genpareto

from sirenmdc.arrays import Array


def efficiency(log_weight: Array) -> float:
    """Kish's effective sample size, as a share of the number of weights."""
    return float(1 / (len(log_weight) * np.sum(softmax(log_weight) ** 2)))


def resample(log_weight: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices, by systematic resampling."""
    cumulative = np.cumsum(softmax(log_weight))
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


def pareto_k(log_weight: Array) -> float:
    """The shape of the weights' upper tail. Above 0.7, reweighting cannot be trusted."""
    size = int(min(len(log_weight) / 5, 3 * np.sqrt(len(log_weight))))
    tail = np.unique(softmax(log_weight))[-size - 1 :]
    if len(tail) < 10:
        return -np.inf
    excess = tail[1:] - tail[0]
    return float(genpareto.fit(excess / excess.mean(), 0.1, floc=0)[0])
