"""The vectors of a simulated universe, such as the values of a spline at its knots."""

from collections.abc import Mapping

import numpy as np

from sirenmdc.config.universe import Fiducial
from sirenmdc.models.parameters import Bounds


def draw_vectors(
    settings: Fiducial, scalars: Mapping[str, float], bounds: Bounds, rng: np.random.Generator
) -> dict[str, float]:
    """Draw the elements of the simulated model's vectors, given the scales among the `scalars`.

    A vector follows its smoothness prior, unless it has none or `fiducial.ranges` gives it a range.
    Its elements are then uniform in as much of that range as lies within the bounds.
    """
    drawn: dict[str, float] = {}
    for vector in settings.simulated.vectors.values():
        if vector.log_scale and vector.elements[0] not in settings.ranges:
            white = rng.standard_normal(vector.size)
            values = vector.mean + np.exp(scalars[vector.scale_name]) * (vector.root @ white)
        else:
            default = vector.element.drawn or vector.element.prior
            limits = np.array(
                [(settings.ranges.get(k, default), bounds[k]) for k in vector.elements]
            )
            low, high = limits[..., 0].max(axis=1), limits[..., 1].min(axis=1)
            values = low + (high - low) * rng.random(vector.size)
        drawn |= vector.spread(values.tolist())
    return drawn
