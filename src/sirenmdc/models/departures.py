"""Ways in which the true population may depart from a fitted model, for testing that model.

Each function returns basis functions b_k along a new last axis. The wider model has the rate of the
fitted one times exp(sum of c_k b_k), so b_k is the score of c_k at c = 0. Nothing is normalised
again, since the likelihood is that of a rate. The bumps of one family sum to 1, so a test must
regress out the scores of the fitted parameters, R0 among them, and drop what is then left empty.
Masses are in the source frame. All take NumPy or JAX arrays.
"""

import numpy as np

from sirenmdc.arrays import Array, namespace

STRUCTURE_MASSES = np.geomspace(5, 100, 20)
EVOLUTION_MASSES = np.geomspace(5, 100, 12)
RATE_REDSHIFTS = np.geomspace(1, 8, 8) - 1
"""Where the bumps of each family peak, by which a report can say where a model fails."""


def mass_structure(mass_1: Array, centres: Array = STRUCTURE_MASSES) -> Array:
    """More structure in the masses: bumps in ln m1, about centres that are even in ln m."""
    return _bumps(namespace(mass_1).log(mass_1), np.log(centres))


def mass_evolution(mass_1: Array, z: Array, centres: Array = EVOLUTION_MASSES) -> Array:
    """Evolution of the masses: bumps in ln m1 that grow as ln((1 + z) / 2).

    A feature that drifts is the difference of two neighbours. Their sum is a change in the slope of
    the rate, which is no evolution of the masses, and is taken out of each.
    """
    bumps = mass_structure(mass_1, centres) - 1 / len(centres)
    return bumps * namespace(z).log((1 + z) / 2)[..., None]


def rate_shape(z: Array, centres: Array = RATE_REDSHIFTS) -> Array:
    """Another shape of the rate: bumps in ln(1 + z), about centres that are even in that."""
    return _bumps(namespace(z).log1p(z), np.log1p(centres))


def _bumps(x: Array, centres: Array) -> Array:
    """Cubic B-splines about evenly spaced centres. The two outermost level off at 1."""
    xp, count = namespace(x), len(centres)
    position = xp.clip((x - centres[0]) / (centres[1] - centres[0]), -1, count)
    distance = abs(position[..., None] - np.arange(-2, count + 2))
    splines = (xp.maximum(2 - distance, 0) ** 3 - 4 * xp.maximum(1 - distance, 0) ** 3) / 6
    return splines @ np.eye(count)[np.clip(np.arange(-2, count + 2), 0, count - 1)]
