"""The hyperprior, in the coordinates that the samplers move in.

Each free parameter but R0 is sampled as ln(value - origin). A change of cosmology rescales the
masses and 1 + z, so the posterior's ridges are nearly straight in those coordinates.
"""

from collections.abc import Mapping

import numpy as np

from sirenmdc.arrays import Array, namespace
from sirenmdc.inference.likelihood.mc import Estimate
from sirenmdc.inference.rate_prior import RatePrior
from sirenmdc.inference.samplers.transport import Box
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.registry import STANDARD, Model


class Prior:
    """R0 is the last of the model's names."""

    def __init__(self, marginals: Mapping[str, Marginal], model: Model = STANDARD) -> None:
        names, self._origins = model.names, np.array([p.origin for p in model.parameters.values()])
        self.rate = RatePrior(marginals["R0"])
        self.free = np.array([not marginals[name].is_fixed for name in names])
        self.sampled = np.flatnonzero(self.free[:-1])
        self._marginals = [marginals[names[i]] for i in self.sampled]
        self._low, self._high, self._mean, self._sigma = np.array(self._marginals).T
        self._origin = self._origins[self.sampled]
        self._log_norm = sum(marginal.log_norm for marginal in self._marginals)
        self._fixed = np.append([marginals[name].low for name in names[:-1]] * ~self.free[:-1], 1)
        self.box = Box(np.log(self._low - self._origin), np.log(self._high - self._origin))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        values = [marginal.quantile(rng.random(count)) for marginal in self._marginals]
        return np.log(np.column_stack(values) - self._origin)

    def log_density(self, position: Array) -> Array:
        inside = self.box.holds(position)
        return np.where(inside, self.log_density_inside(np.clip(position, *self.box)), -np.inf)

    def log_density_inside(self, position: Array) -> Array:
        offset = (self._values(position) - self._mean) / self._sigma
        return (position - offset**2 / 2).sum(axis=1) - self._log_norm

    def points(self, position: Array) -> Array:
        """Hyperparameters at R0 = 1, for rows of sampler coordinates inside the prior."""
        return self._fixed + self._values(position) @ np.eye(len(self.free))[self.sampled]

    def coordinates(self, points: Array) -> Array:
        """ln(value - origin) of the free parameters, R0 among them."""
        return np.log(points - self._origins)[:, self.free]

    def log_marginal(self, estimate: Estimate, n_events: int) -> Array:
        """ln of the likelihood integrated over R0, from its value at R0 = 1."""
        count = estimate.n_expected
        integral = estimate.log_likelihood + count + self.rate.log_integral(count, n_events)
        return np.where(count > 0, integral, -np.inf)

    def _values(self, position: Array) -> Array:
        xp = namespace(position)
        return xp.clip(self._origin + xp.exp(position), self._low, self._high)
