"""Fisher matrices span twenty orders of magnitude, so they are handled in correlation form."""

import numpy as np

from sirenmdc.arrays import Array


def _scale(matrices: Array) -> Array:
    root = np.sqrt(np.maximum(np.diagonal(matrices, axis1=-2, axis2=-1), 1e-200))
    return root[..., :, None] * root[..., None, :]


def inverse(matrices: Array) -> Array:
    scale = _scale(matrices)
    result = np.linalg.inv(matrices / scale) / scale
    return (result + result.mT) / 2


def semidefinite(matrices: Array) -> Array:
    """Without the slightly negative eigenvalues that rounding and quadrature can leave."""
    scale = _scale(matrices)
    values, vectors = np.linalg.eigh(matrices / scale)
    return (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.mT * scale
