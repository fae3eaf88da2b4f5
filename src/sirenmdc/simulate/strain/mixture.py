"""A Gaussian mixture that is quick enough to fit anew at each level of each event's sampler.

Its log densities are one product of matrices, of the components' coefficients with the points'
monomials, and so are the moments that expectation-maximisation needs.
"""

import numpy as np

from sirenmdc.arrays import Array, single

_COMPONENTS, _FIRST_ITERATIONS, _LATER_ITERATIONS = 12, 10, 3
_SHRINKAGE = 1.0
"""Each covariance is pulled towards their mean, as if by this many points."""
_LEAST_VARIANCE = 1e-5
"""As a share of all the points' own. The sums are in single precision, and their rounding can leave
a thin component with a negative variance."""


class Mixture:
    def __init__(self, points: Array, rng: np.random.Generator, earlier: Mixture | None) -> None:
        """Fit (dimension, n) points, from an earlier fit or else from the cells around a few."""
        self._centre = points.mean(axis=1, keepdims=True)
        self._scale = points.std(axis=1, keepdims=True) + single(1e-9)
        self._pairs = np.triu_indices(len(points) + 1)
        monomials = self._monomials(points)
        if earlier:
            shares = earlier._densities(earlier._monomials(points))
        else:
            white = monomials[1 : len(points) + 1]
            seeds = white[:, rng.integers(white.shape[1], size=_COMPONENTS)]
            nearness = seeds.T @ white - np.sum(seeds**2, axis=0)[:, None] / 2
            shares = single(nearness == nearness.max(axis=0))
        for _ in range(_LATER_ITERATIONS if earlier else _FIRST_ITERATIONS):
            self._update(shares / shares.sum(axis=0) @ monomials.T)
            shares = self._densities(monomials)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        normal = rng.standard_normal((len(self._centre), count), np.float32)
        ends = np.cumsum(rng.multinomial(count, self._weights))
        for mean, root, start, end in zip(self._means, self._roots, [0, *ends], ends, strict=False):
            normal[:, start:end] = root @ normal[:, start:end] + mean[:, None]
        return self._centre + self._scale * normal.take(rng.permutation(count), axis=1)

    def log_density(self, points: Array) -> Array:
        """Up to a constant."""
        return np.log(self._densities(self._monomials(points)).sum(axis=0))

    def _monomials(self, points: Array) -> Array:
        padded = np.vstack([np.ones_like(points[0]), (points - self._centre) / self._scale])
        return padded[self._pairs[0]] * padded[self._pairs[1]]

    def _densities(self, monomials: Array) -> Array:
        # The floor is far below any density that matters, and spares the CPU subnormal numbers.
        return np.exp(np.maximum(self._coefficients @ monomials, -50))

    def _update(self, sums: Array) -> None:
        size = len(self._centre)
        moments = np.empty((len(sums), size + 1, size + 1))
        moments[:, *self._pairs] = moments[:, *self._pairs[::-1]] = sums
        counts = moments[:, :1, :1] + 1e-9
        means = moments[:, 1:, :1] / counts
        scatter = moments[:, 1:, 1:] - counts * means * means.mT
        pooled = scatter.sum(axis=0) / counts.sum() + 1e-4 * np.eye(size)
        covariance = (scatter + _SHRINKAGE * pooled) / (counts + _SHRINKAGE)
        variances, axes = np.linalg.eigh(covariance)
        deviations = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))[:, None]
        roots, whitening = axes * deviations, (axes / deviations).mT
        self._weights = counts.ravel() / counts.sum()
        affine = np.concatenate([-whitening @ means, whitening], axis=-1)
        form = -affine.mT @ affine * (1 - np.eye(size + 1) / 2)
        form[:, 0, 0] += np.log(self._weights / deviations.prod(axis=(1, 2)))
        self._coefficients = single(form[:, *self._pairs])
        self._means, self._roots = single(means[..., 0]), single(roots)
