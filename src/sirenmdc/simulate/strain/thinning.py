"""The few nodes that the sampler needs, of the many that the data are reduced on.

Over one posterior each mode's ratio spans only a few dimensions, so its values at as many
well-chosen nodes give all the others (empirical interpolation; Field et al. 2014, arXiv:1308.3565).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from sirenmdc.arrays import Array
from sirenmdc.simulate.strain.basis import MODE, NODES


class Thinned(NamedTuple):
    """-2 ln L = |root r[kept] - data|^2, up to a constant."""

    kept: Array
    root: Array  # (interferometer, kept, kept), upper triangular
    data: Array


def thin(root: Array, data: Array, examples: Array, tolerance: float) -> Thinned:
    """Keep enough nodes to rebuild each mode of some examples of r to an S/N of `tolerance`."""
    weight = np.linalg.norm(root, axis=1).max(axis=0)
    weighted = examples.reshape(-1, len(MODE)) * weight / np.sqrt(len(examples))
    kept, columns = [], []
    for mode in range(len(NODES)):
        nodes = np.flatnonzero(mode == MODE)
        triangle, pivots = qr(weighted[:, nodes], mode="r", pivoting=True, check_finite=False)
        left_over = np.cumsum(np.sum(abs(triangle) ** 2, axis=1)[::-1])
        rank, nodes = np.count_nonzero(left_over > tolerance**2), nodes[pivots]
        rebuild = solve_triangular(triangle[:rank, :rank], triangle[:rank], check_finite=False)
        kept.append(nodes[:rank])
        columns.append(root[..., nodes] @ (rebuild * weight[kept[-1], None] / weight[nodes]).T)
    orthonormal, triangles = np.linalg.qr(np.concatenate(columns, axis=-1))
    return Thinned(
        np.concatenate(kept), triangles, np.einsum("kij,ki->kj", orthonormal.conj(), data)
    )
