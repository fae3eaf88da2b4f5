"""A map that turns a cloud of points into a nearly Gaussian one."""

import numpy as np

from sirenmdc.arrays import Array

_REACH = 3.0
_RIDGE = 8.0


class Transport:
    """Takes from each coordinate what a quadratic in the earlier ones predicts of it.

    That straightens curved ridges, such as the one in H0 and Om0. The map is triangular and its
    Jacobian is constant. The quadratic terms level off outside the cloud.
    """

    def __init__(self, cloud: Array) -> None:
        self._mean = cloud.mean(axis=0)
        dimension = cloud.shape[1]
        self._pairs = np.tril_indices(dimension)
        self._coefficients: list[Array] = []
        self._scales = np.empty(dimension)
        white = np.empty_like(cloud)
        for i, column in enumerate((cloud - self._mean).T):
            features = self._features(white[:, :i])
            penalty = np.where(np.arange(features.shape[1]) > i, _RIDGE, 1e-6)
            normal = features.T @ features + np.diag(penalty)
            self._coefficients.append(np.linalg.solve(normal, features.T @ column))
            residual = column - features @ self._coefficients[-1]
            # Unseen points are predicted less well than those that were fitted.
            self._scales[i] = residual.std() * (1 + features.shape[1] / len(cloud)) + 1e-12
            white[:, i] = residual / self._scales[i]

    def whiten(self, position: Array) -> Array:
        white = np.empty_like(position)
        for i, scale in enumerate(self._scales):
            white[:, i] = (position[:, i] - self._predict(white, i)) / scale
        return white

    def restore(self, white: Array) -> Array:
        features = self._features(white)
        dimension = white.shape[1]
        position = self._mean + self._scales * white
        for i, coefficients in enumerate(self._coefficients):
            position[:, i] += features[:, : 1 + i] @ coefficients[: 1 + i]
            quadratic = coefficients[1 + i :]
            position[:, i] += features[:, 1 + dimension :][:, : len(quadratic)] @ quadratic
        return position

    def _predict(self, white: Array, i: int) -> Array:
        return self._mean[i] + self._features(white[:, :i]) @ self._coefficients[i]

    def _features(self, white: Array) -> Array:
        n_pairs = white.shape[1] * (white.shape[1] + 1) // 2
        soft = _REACH * np.tanh(white / _REACH)
        products = soft[:, self._pairs[0][:n_pairs]] * soft[:, self._pairs[1][:n_pairs]]
        return np.column_stack([np.ones(len(white)), white, products])
