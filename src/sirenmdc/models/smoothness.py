"""The smoothness prior of a vector, as a density over rows of hyperparameters."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, namespace


class Smoothness(NamedTuple):
    """row[columns] = mean + exp(row[scale_column]) root @ u, where u is a unit Gaussian.

    This density takes the place of the elements' uniform priors. The box of those is six or more
    deviations wide on either side, so what it cuts off is left out of the normalisation. Every
    method takes NumPy or JAX arrays, with any leading axes.
    """

    name: str
    columns: Array  # of the elements, in a row in the order of the model's names
    scale_column: int  # of the logarithm of the scale
    mean: Array
    root: Array  # the lower Cholesky factor of the covariance at unit scale
    mass_slopes: Array = None  # `Spline.slopes`, if the vector is of a spline in ln m

    @property
    def precision(self) -> Array:
        """The inverse of the covariance at unit scale."""
        inverse = np.linalg.inv(self.root)
        return inverse.T @ inverse

    def colour(self, white: Array, log_scale: Array) -> Array:
        """The elements that unit Gaussian numbers u stand for."""
        xp = namespace(white, log_scale)
        return self.mean + xp.exp(log_scale)[..., None] * (white @ self.root.T)

    def whiten(self, rows: Array) -> Array:
        """The u of each row, which are the non-centred coordinates of the vector."""
        at_unit_scale = (rows[..., self.columns] - self.mean) @ np.linalg.inv(self.root).T
        return at_unit_scale * namespace(rows).exp(-rows[..., self.scale_column, None])

    def log_density(self, rows: Array) -> Array:
        """ln of the normalised density of the elements, given the scale."""
        size = len(self.columns)
        log_determinant = size * rows[..., self.scale_column] + np.log(np.diag(self.root)).sum()
        squares = (self.whiten(rows) ** 2).sum(axis=-1)
        return -(squares + size * np.log(2 * np.pi)) / 2 - log_determinant

    def gradient(self, rows: Array) -> Array:
        """The gradient of `log_density` in every hyperparameter of some NumPy rows."""
        white, gradient = self.whiten(rows), np.zeros(rows.shape)
        scale = np.exp(rows[..., self.scale_column, None])
        gradient[..., self.columns] = -white @ np.linalg.inv(self.root) / scale
        gradient[..., self.scale_column] = (white**2).sum(axis=-1) - len(self.columns)
        return gradient

    def draw(self, rows: Array, rng: np.random.Generator) -> Array:
        """New elements for each row, at that row's scale."""
        white = rng.standard_normal((*rows.shape[:-1], len(self.columns)))
        return self.colour(white, rows[..., self.scale_column])
