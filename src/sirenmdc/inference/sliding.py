"""Let a spline in mass slide with the cosmology, as the events' source-frame masses do.

A cosmology that raises the events' ln(1 + z) by d lowers their ln m by d, and the features of a
fitted spline f must follow. Its values at fixed knots then trace curves that chains are slow to
follow. The chains therefore move a spline g that stays with the events, and f = exp(d D) g, where
D takes a spline's slopes. This is an exact change of variables, whose Jacobian is exp(d tr D).
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import expm

from sirenmdc.arrays import Array, Scalar, float64
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model
from sirenmdc.models.smoothness import Smoothness


class Slide(NamedTuple):
    """The slide of one vector. Its methods take rows of hyperparameters."""

    vector: Smoothness
    model: Model
    distance: float  # of a typical event
    reference: float  # the ln(1 + z) at that distance for which f is g

    @classmethod
    def among(cls, points: Array, vector: Smoothness, likelihood: Estimator) -> Slide:
        """The slide that is zero in the middle of some draws of the posterior."""
        log_distances = np.concatenate([block.log_distance for block in likelihood.events])
        slide = cls(vector, likelihood.grid.model, float(np.exp(np.median(log_distances))), 0.0)
        return slide._replace(reference=float(np.median(slide.at(points)[0])))

    @float64
    def at(self, points: Array) -> tuple[Array, Array]:
        """d for each row, and its gradient in the hyperparameters."""
        batches = np.resize(points, (-(-len(points) // BATCH), BATCH, points.shape[1]))
        parts = zip(*(_log_stretch(one, self.distance, self.model) for one in batches), strict=True)
        value, gradient = (np.concatenate(part)[: len(points)] for part in parts)
        return value - self.reference, gradient

    def matrices(self, shifts: Array) -> Array:
        """exp(d D) for each d."""
        return expm(shifts[:, None, None] * self.vector.mass_slopes)

    def moved(self, points: Array, matrices: Array) -> Array:
        """The rows, with each one's vector multiplied by its matrix."""
        columns, mean, points = self.vector.columns, self.vector.mean, points.copy()
        points[:, columns] = mean + np.einsum("rij,rj->ri", matrices, points[:, columns] - mean)
        return points


@partial(jax.jit, static_argnums=2)
def _log_stretch(points: Array, distance: float, model: Model) -> tuple[Array, Array]:
    def of_point(point: Array) -> Scalar:
        cosmology = Population.of(point, model).cosmology
        return jnp.log1p(cosmology.redshift(jnp.atleast_1d(distance), quick=True))[0]

    return jax.vmap(jax.value_and_grad(of_point))(points)
