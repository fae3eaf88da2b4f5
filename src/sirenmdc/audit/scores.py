"""Scores: gradients of ln(rate) in the hyperparameters, and the shifts of a fit that they imply.

An event's score from its samples, reweighted to the population, has the mean of its score from
its true values if and only if its posterior is right, as far as a fit can tell. Scores are taken
point by point, so the step at m_high has none, and m_high is left out.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, in_batches
from sirenmdc.detector.matrices import inverse
from sirenmdc.models.expansion import FlatLCDM
from sirenmdc.models.parameters import NAMES
from sirenmdc.models.population import Population

SCORED = tuple(name for name in NAMES if name != "m_high")
REDSHIFT = 1.5
SHIFTED = (*SCORED, f"H({REDSHIFT:g})")
_BATCH = 2**14


@float64
def scores(point: Mapping[str, float], coordinates: Array) -> Array:
    """(n, `SCORED`) at rows of detector-frame masses and distance. Zero where the rate is."""
    values = np.array([point[name] for name in SCORED], float)
    batch = partial(_scores, values, float(point["m_high"]))
    return np.nan_to_num(in_batches(batch, coordinates.astype(float), _BATCH), posinf=0, neginf=0)


@jax.jit
def _scores(values: Array, m_high: float, coordinates: Array) -> Array:
    def log_rate(moved: Array) -> Array:
        point = dict(zip(SCORED, moved, strict=True)) | {"m_high": m_high}
        return jnp.log(Population.at(point).rate(*coordinates.T))

    return jax.jacfwd(log_rate)(values)


def shift_matrix(point: Mapping[str, float], information: Array) -> Array:
    """Turns a sum of scores into the shifts of `SHIFTED`, each in units of its own error."""
    cosmology = FlatLCDM(point["H0"], point["Om0"])
    hubble = np.zeros(len(SCORED))
    for name in FlatLCDM.parameters():
        moved = replace(cosmology, **{name: point[name] * (1 + 1e-6)})
        hubble[SCORED.index(name)] = (moved.hubble(REDSHIFT) - cosmology.hubble(REDSHIFT)) / point[
            name
        ]
    gradients = np.vstack([np.eye(len(SCORED)), hubble])
    response = gradients @ inverse(information)
    return response / np.sqrt(np.sum(response * gradients, axis=1, keepdims=True))
