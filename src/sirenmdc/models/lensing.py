"""Weak lensing, which magnifies a source by mu, so that it appears at dL / sqrt(mu)."""

import numpy as np

from sirenmdc.arrays import Array


def distance_scatter(z: Array, scale: float = 1.0) -> Array:
    """Return sigma(dL) / dL = 0.066 [(1 - (1 + z)^-0.25) / 0.25]^1.8, times the scale.

    The fit is that of Hirata, Holz and Cutler (2010).
    """
    return scale * 0.066 * ((1 - (1 + z) ** -0.25) / 0.25) ** 1.8


def log_magnification(z: Array, normal: Array, scale: float = 1.0) -> Array:
    """Return ln mu from unit Gaussian numbers. mu is lognormal, with a mean of 1."""
    deviation = 2 * distance_scatter(z, scale)
    return deviation * normal - np.square(deviation) / 2
