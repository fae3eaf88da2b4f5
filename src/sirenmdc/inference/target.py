"""What a sampler sees: a log posterior in the prior's coordinates."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from sirenmdc.arrays import Array
from sirenmdc.inference.mc import Estimate, MonteCarlo
from sirenmdc.inference.prior import Prior


class FitError(Exception):
    """The fit has no posterior to give. The message says why, and what to change."""


@dataclass(frozen=True)
class Target:
    prior: Prior
    likelihood: MonteCarlo
    progress: tqdm

    def __call__(self, position: Array) -> Array:
        log_density = self.prior.log_density(position)
        if (inside := np.isfinite(log_density)).any():
            log_density[inside] = self.evaluate(position[inside])[0]
        return log_density

    def evaluate(self, position: Array) -> tuple[Array, Estimate]:
        """The log posterior without guards, and the estimate at R0 = 1 behind it."""
        estimate = self.likelihood(self.prior.points(position))
        self.progress.update(len(position))
        log_marginal = self.prior.log_marginal(estimate, self.likelihood.n_events)
        return self.prior.log_density(position) + log_marginal, estimate
