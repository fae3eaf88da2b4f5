"""Draws from the whole hyperprior: each parameter's own prior, and the smoothness priors."""

from collections.abc import Mapping

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.registry import Model


def draw(
    priors: Mapping[str, Marginal], model: Model, count: int, rng: np.random.Generator
) -> Array:
    """Return `count` rows of hyperparameters, in the order of the model's names."""
    rows = np.column_stack([priors[name].quantile(rng.random(count)) for name in model.names])
    for one in model.smoothness(priors):
        rows[:, one.columns] = one.draw(rows, rng)
    return rows
