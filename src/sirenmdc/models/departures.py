"""Ways in which the true population may depart from a fitted model, for testing that model.

Each function returns basis functions b_k along a new last axis. The wider model has the rate of the
fitted one times exp(sum of c_k b_k), so b_k is the score of c_k at c = 0. Nothing is normalised
again, since the likelihood is that of a rate. The bumps of one family sum to 1, so a test must
regress out the scores of the fitted parameters, R0 among them, and drop what is then left empty.
Masses are in the source frame.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.models.mass import Mass, SmoothedMass

STRUCTURE_MASSES = np.geomspace(5, 100, 20)
EVOLUTION_MASSES = np.geomspace(5, 100, 12)
DRIFT_MASSES = np.geomspace(5, 100, 7)
RATE_REDSHIFTS = np.geomspace(1, 8, 8) - 1
"""Where the bumps of each family peak, by which a report can say where a model fails."""
_DRIFT_STEP = 0.03
"""The spectrum's slope is taken over this step in ln m on either side, so that a cutoff has one."""


def mass_structure(mass_1: Array, centres: Array = STRUCTURE_MASSES) -> Array:
    """More structure in the masses: bumps in ln m1, about centres that are even in ln m."""
    return _bumps(np.log(mass_1), np.log(centres))


def mass_evolution(mass_1: Array, z: Array, centres: Array = EVOLUTION_MASSES) -> Array:
    """Evolution of the masses: bumps in ln m1 that grow as ln((1 + z) / 2).

    A feature that drifts is the difference of two neighbours. Their sum is a change in the slope of
    the rate, which is no evolution of the masses, and is taken out of each.
    """
    bumps = mass_structure(mass_1, centres) - 1 / len(centres)
    return bumps * np.log((1 + z) / 2)[..., None]


def mass_drift(mass_1: Array, z: Array, fitted: Mass, centres: Array = DRIFT_MASSES) -> Array:
    """A drift of the fitted spectrum's own features: near each centre ln m moves as ln(1 + z).

    The features are what is left of the spectrum once its typical power law is divided out. As in
    `evolving-spline`, the low-mass edge is the anchor, and stays where it is.
    """
    then = fitted.at(1.0)
    low, _, top = then.support
    grid = np.geomspace(low, top, 400)
    stepped = grid * np.exp([[-_DRIFT_STEP], [_DRIFT_STEP]])
    if isinstance(then, SmoothedMass):
        below, above = np.asarray(then.mixture(stepped)) * (stepped <= top)
    else:
        below, above = np.asarray(then.primary(stepped))
    fall = (below - above) / (below + above + 1e-300) / _DRIFT_STEP
    slope = np.median(fall)
    heights = (below + above) * grid**slope + 1e-300
    excess = np.maximum(1 - np.median(heights) / heights, 0)
    # The second term keeps the number of mergers in a peak the same as it moves.
    features = np.interp(mass_1, grid, fall - slope + excess * (slope - 1))
    return mass_structure(mass_1, centres) * (features * np.log((1 + z) / 2))[..., None]


def rate_shape(z: Array, centres: Array = RATE_REDSHIFTS) -> Array:
    """Another shape of the rate: bumps in ln(1 + z), about centres that are even in that."""
    return _bumps(np.log1p(z), np.log1p(centres))


def _bumps(x: Array, centres: Array) -> Array:
    """Cubic B-splines about evenly spaced centres. The two outermost level off at 1."""
    count = len(centres)
    position = np.clip((np.ravel(x) - centres[0]) / (centres[1] - centres[0]), -1, count)
    cell = np.floor(position)
    t = position - cell
    s = 1 - t
    # Just four of the splines are not zero at any x.
    pieces = s * s * s, 4 + t * t * (3 * t - 6), 4 + s * s * (3 * s - 6), t * t * t
    bumps, rows = np.zeros(len(t) * count), count * np.arange(len(t))
    for offset, piece in enumerate(pieces, start=-1):
        bumps[rows + np.clip(cell.astype(int) + offset, 0, count - 1)] += piece / 6
    return bumps.reshape(*np.shape(x), count)
