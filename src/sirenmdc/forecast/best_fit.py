"""Where a fit ends, on average, if its model or its priors do not hold the truth.

A catalogue's events occur at the rates w_i, and a trial population gives them the rates v_i. The
mean of ln L over all catalogues of T years is then, up to a constant,

    T sum_i [w_i ln(v_i / w_i) - v_i + w_i],

which is minus half the Poisson deviance. The fit ends at its maximum, with the priors (White 1982).
"""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import least_squares
from scipy.special import kl_div

from sirenmdc.arrays import Array
from sirenmdc.forecast.catalogue import Catalogue, Integrals
from sirenmdc.forecast.gaussian import FreeParameters
from sirenmdc.models.parameters import PAPER_LIKE

_FLOOR = 1e-4
"""Of v_i / w_i, so that an event which the trial population rules out costs a finite amount."""
_ROUNDS_OF_SCALES = 4


def nearest_point(free: FreeParameters, truth: Mapping[str, float]) -> Array:
    """Return the fitted model's row with the true values that it shares, within its priors."""
    values = {}
    for name, one in free.model.parameters.items():
        middle = sum(one.drawn or one.prior) / 2 if one.neutral is None else one.neutral
        values[name] = middle if one.drawn else PAPER_LIKE.get(name, middle)
    for vector in free.model.vectors.values():
        values |= vector.spread(vector.mean.tolist()) if vector.log_scale else {}
    low, high, *_ = np.array(free.priors).T
    return np.clip([truth.get(name, value) for name, value in values.items()], low, high)


def best_fit(catalogue: Catalogue, free: FreeParameters, years: float, start: Array) -> Array:
    """Return the row of hyperparameters at the maximum, searching from another."""
    integrals, point = Integrals(catalogue.nodes, free.model), start.copy()
    observed, width = years * catalogue.weight, free.high - free.low

    def placed(values: Array) -> Array:
        moved = point.copy()
        moved[free.columns] = values
        return moved

    def residuals(points: Array) -> Array:
        predicted = years * catalogue.per_integral * integrals(points)
        predicted = (1 - _FLOOR) * predicted + _FLOOR * observed
        deviance = 2 * np.maximum(kl_div(observed, predicted), 0)
        of_events = np.sign(predicted - observed) * np.sqrt(deviance)
        # What the data do not measure stays where it started.
        tether = (points - start)[:, free.columns] / width
        return np.hstack([of_events, free.prior_residuals(points), tether])

    def jacobian(values: Array) -> Array:
        below, above = free.neighbours(placed(values))
        return (residuals(above) - residuals(below)).T / (above - below).sum(axis=1)

    for rounds_left in reversed(range(_ROUNDS_OF_SCALES if free.smoothness else 1)):
        found = least_squares(
            lambda values: residuals(placed(values)[None])[0], point[free.columns], jacobian,
            (free.low, free.high), x_scale="jac", ftol=1e-4, max_nfev=60,
        )  # fmt: skip
        point = placed(found.x)
        if rounds_left:
            slopes = found.jac[: len(observed)]
            point = free.with_likeliest_scales(point, free.covariance(point, slopes.T @ slopes))
    return point
