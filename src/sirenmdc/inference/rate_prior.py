"""R0 only scales the rate, so it is integrated out of the posterior, and drawn afterwards.

With c the expected count at R0 = 1 and N events, the integrand is prior(R0) R0^N exp(-c R0). It is
log-concave, so a few nodes about its mode give the integral, wherever the prior cuts it.
"""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, gauss_legendre, namespace, running_integral
from sirenmdc.models.marginal import Marginal

_NODES, _WEIGHTS = gauss_legendre(48)
_GRID = np.linspace(0, 1, 1024)


class RatePrior(NamedTuple):
    marginal: Marginal

    def log_integral(self, count: Array, n_events: int) -> Array:
        xp, prior = namespace(count), self.marginal
        if prior.is_fixed:
            return n_events * np.log(prior.low) - count * prior.low
        rate, peak, relative = self._integrand(count, n_events, _NODES)
        span = (rate[:, -1] - rate[:, 0]) / np.ptp(_NODES)
        return peak + xp.log(span * (relative @ _WEIGHTS) + 1e-300) - prior.log_norm

    def draw(self, count: Array, n_events: int, rng: np.random.Generator) -> Array:
        if self.marginal.is_fixed:
            return np.full(len(count), self.marginal.low)
        rates, _, relative = self._integrand(count, n_events, _GRID)
        totals = running_integral(relative, _GRID)
        levels = rng.random(len(count)) * totals[:, -1]
        return np.array(list(map(np.interp, levels, totals, rates)))

    def _integrand(self, count: Array, n_events: int, unit: Array) -> tuple[Array, Array, Array]:
        """Rates across the integrand's bulk, the log of its peak, and its values over that."""
        xp, (low, high, mean, sigma) = namespace(count), self.marginal
        count = count[:, None]

        def log_value(rate: Array) -> Array:
            return n_events * xp.log(rate) - count * rate - ((rate - mean) / sigma) ** 2 / 2

        precision = sigma**-2
        pull = count - mean * precision
        root = abs(pull) + xp.sqrt(pull**2 + 4 * n_events * precision) + 1e-200
        # Each form of the quadratic's root is the precise one for one sign of the pull.
        mode = xp.where(pull >= 0, 2 * n_events / root, root / (2 * precision or 1))
        mode = xp.clip(mode, low, high)
        slope = n_events / mode - pull - precision * mode
        sharpness = xp.sqrt(n_events / mode**2 + precision)
        skew = n_events / (mode * sharpness) ** 3
        reach = (8 + 20 * skew) / (sharpness + abs(slope) / 3)
        start, end = xp.maximum(mode - reach, low), xp.minimum(mode + reach, high)
        rate, peak = start + (end - start) * unit, log_value(mode)
        return rate, peak[:, 0], xp.exp(xp.minimum(log_value(rate) - peak, 1))
