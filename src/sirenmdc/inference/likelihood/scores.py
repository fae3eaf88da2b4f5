"""The events' scores, and the information that they add up to.

An event's score is the gradient of its own term of ln L. At the best fit the sum of the scores'
outer products estimates the Fisher information (Berndt, Hall, Hall and Hausman 1974), with no need
for second derivatives.
"""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array


class Scores(NamedTuple):
    """Derivatives along some directions, which the last axis of each field runs over."""

    of_events: Array  # (event, direction): of ln I_i
    of_count: Array  # of ln N_exp

    @classmethod
    def from_steps(cls, event_terms: Array, n_expected: Array, steps: Array) -> Scores:
        """By differences, from values at a point and then after one step along each direction.

        Unlike a derivative, a difference sees the samples that cross the step at m_high.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            rises = (
                event_terms[1:].T - event_terms[0, :, None],
                np.log(n_expected[1:] / n_expected[0]),
            )
        return cls(*(np.nan_to_num(rise, posinf=0, neginf=0) / steps for rise in rises))

    def information(self, count_curvature: float = 0.0) -> Array:
        """The information matrix, with R0 integrated out.

        `count_curvature` is minus the second derivative of ln L in ln N_exp. It is zero if R0 is
        free to make up for any change in the count, and the number of events if R0 is fixed.
        """
        centred = self.of_events - self.of_events.mean(axis=0)
        return centred.T @ centred + count_curvature * np.outer(self.of_count, self.of_count)
