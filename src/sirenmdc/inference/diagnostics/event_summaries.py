"""The numbers for each event that the report draws."""

from collections.abc import Callable

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.prior import Prior
from sirenmdc.io.catalogs import COORDINATES

N_DRAWS = 224


def spread_rows(count: int) -> Array:
    """Up to `N_DRAWS` rows, evenly spread over so many samples."""
    return np.linspace(0, count - 1, min(N_DRAWS, count)).astype(int)


def event_places(full: Estimator) -> State:
    """Where each event lies: the geometric means of its samples."""
    return dict(zip(COORDINATES, np.exp(full.events.means), strict=True))


def event_likelihoods(
    event_terms: Callable[[Array], tuple[Array, Array]], prior: Prior, points: Array
) -> State:
    """Eq. 17 of the study, as (draw, event), at the rows `sample` of the posterior's samples."""
    rows, parts = spread_rows(len(points)), []
    for some in np.array_split(points[rows], -(-len(rows) // 32)):
        terms, count = event_terms(prior.positions(some))
        rate = some[:, -1:]
        share = rate * count[:, None] / terms.shape[1]
        parts.append((terms + np.log(rate) - share).astype(np.float32))
    return {"sample": rows, "log_likelihood": np.concatenate(parts)}
