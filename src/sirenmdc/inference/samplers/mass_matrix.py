"""The mass matrix that minimises a posterior's Fisher divergence from a unit Gaussian.

As in nutpie, its inverse is the geometric mean of the draws' covariance and of the inverse
covariance of their gradients.
"""

import numpy as np

from sirenmdc.arrays import Array

_PRIOR_DRAWS = 5
"""The last mass matrix counts for so many draws in the next."""


def fisher_root(root: Array, draws: Array, white_gradients: Array) -> Array:
    """Return a root of the inverse mass matrix, from rows of draws and an earlier root.

    The gradients are in that root's white coordinates. Along the new root's last columns the
    posterior is least like a Gaussian.
    """
    spread, stiffness = (
        (len(x) * np.atleast_2d(np.cov(x.T)) + _PRIOR_DRAWS * np.eye(len(root)))
        / (len(x) + _PRIOR_DRAWS)
        for x in (np.linalg.solve(root, draws.T).T, white_gradients)
    )
    # The solution M of M stiffness M = spread.
    lower = np.linalg.cholesky(stiffness)
    values, vectors = np.linalg.eigh(lower.T @ spread @ lower)
    return root @ np.linalg.solve(lower.T, vectors * values**0.25)
