"""The part of `kde` that its CPU and GPU loops share: the bins and the kernel."""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.samples import Nodes

N_BINS = 200
KERNEL_NODES = np.sqrt(3 / 7) * np.array([-1.0, 0.0, 1.0])
KERNEL_WEIGHTS = np.array([7, 16, 7]) / 30
"""Gauss's rule under the Epanechnikov kernel, 3/4 (1 - u^2): exact to the fifth degree."""


def half_width(total: Array, square: Array, first: Array, second: Array) -> Array:
    """Scott's factor times the deviation, from the sums of w, w^2, w z and w z^2."""
    variance = abs(second / total - (first / total) ** 2)
    return (square / total**2) ** 0.2 * variance**0.5


def distance_ends(events: Nodes) -> Array:
    """(event, 2): the least and the greatest ln dL, between which the bins lie."""
    ends = [f.reduceat(events.log_distance, events.offsets[:-1]) for f in (np.minimum, np.maximum)]
    return np.column_stack(ends)
