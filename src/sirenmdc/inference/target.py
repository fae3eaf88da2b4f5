"""What a sampler sees: a log posterior in the prior's coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.likelihood.mc import Estimate
from sirenmdc.inference.prior import Prior


class FitError(Exception):
    """The fit has no posterior to give. The message says why, and what to change."""


@dataclass(frozen=True)
class Target:
    prior: Prior
    likelihood: Callable[[Array], Estimate]
    n_events: int
    run: Run

    def __call__(self, position: Array) -> Array:
        return self.prior.log_density(position) + self.log_likelihood(position)

    def log_likelihood(self, position: Array) -> Array:
        """Integrated over R0, without guards, and zero outside the prior."""
        result = np.full(len(position), -np.inf)
        if (inside := self.prior.box.holds(position)).any():
            result[inside] = self.evaluate(position[inside])[0]
        return result

    def evaluate(self, position: Array) -> tuple[Array, Estimate]:
        """The same inside the prior, and the estimate at R0 = 1 behind it."""
        estimate = self.likelihood(self.prior.points(position))
        self.run.count(len(position))
        return self.prior.log_marginal(estimate, self.n_events), estimate
