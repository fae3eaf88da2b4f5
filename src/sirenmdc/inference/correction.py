"""Correct the compressed sums to the full ones, from a few dozen calls of those.

In a large catalogue the two differ by a sum of many small, smooth errors, which is nearly linear
over the posterior. A plane is fitted to that difference, or in a large model to its gradient too,
and is added to what the sampler sees. What is left is then measured at fresh draws.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.guards import check_early
from sirenmdc.inference.likelihood.compression import Compressed
from sirenmdc.inference.likelihood.estimator import INJECTIONS_PER_EVENT, Estimate, Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.target import Target

MAX_RMS = 0.15
"""In ln L. Weights with this scatter would be 98% efficient."""
N_CHECKED = 32
_FITTED_VALUES, _FITTED_GRADIENTS, _MOST_FOR_VALUES = 32, 24, 16
"""A gradient costs three values, and says as much as one for each parameter."""
_GRADIENT_WEIGHT = 0.3
"""A gradient counts for less than a value, since it is roughened by the step at m_high."""
_WATCHED_EVENTS, _BRIDGE_GRADIENTS = 24, 64
_RIDGE, _FOLDS = 3.0, 4


@dataclass(frozen=True)
class Plane:
    """A linear function of the position."""

    centre: Array
    level: Array
    slope: Array

    def __call__(self, position: Array) -> tuple[Array, Array]:
        return self.level + (position - self.centre) @ self.slope, self.slope


class Frame(NamedTuple):
    """The coordinates in which the posterior has a zero mean and a unit covariance."""

    centre: Array
    root: Array

    @classmethod
    def of(cls, draws: Array) -> Frame:
        covariance = np.atleast_2d(np.cov(draws.T)) + 1e-14 * np.eye(draws.shape[1])
        return cls(draws.mean(axis=0), np.linalg.cholesky(covariance))

    def design(self, position: Array) -> Array:
        """Return a constant and then these coordinates, for each position."""
        white = np.linalg.solve(self.root, (position - self.centre).T).T
        return np.column_stack([np.ones(len(white)), white])

    def plane(self, position: Array, difference: Array, gradient: Array | None) -> Plane:
        """Fit some differences in ln L and any of their gradients, wherever they are finite.

        Gradients can be so rough that their plane does harm. It is therefore scaled down to the
        share of it that predicts differences which it was not fitted to.
        """
        usable = np.isfinite(difference)
        design, wanted = self.design(position[usable]), difference[usable]
        if gradient is None:
            level, *slope = np.linalg.lstsq(design, wanted)[0]
            return Plane(self.centre, level, np.linalg.solve(self.root.T, slope))

        slopes, predicted = gradient[usable] @ self.root, np.zeros(len(wanted))
        for fold in range(_FOLDS):
            seen = np.arange(len(wanted)) % _FOLDS != fold
            fitted = _with_slopes(design[seen], wanted[seen], slopes[seen])
            predicted[~seen] = design[~seen, 1:] @ fitted
        predicted -= predicted.mean()
        share = np.clip(predicted @ wanted / (predicted @ predicted + 1e-300), 0, 1)
        slope = share * _with_slopes(design, wanted, slopes)
        level = np.mean(wanted - design[:, 1:] @ slope)
        return Plane(self.centre, level, np.linalg.solve(self.root.T, slope))


def _with_slopes(design: Array, values: Array, slopes: Array) -> Array:
    """Return the slope of the plane that is nearest to some values and to the slopes at them."""
    of_slopes = np.tile(np.eye(design.shape[1])[1:], (len(values), 1))
    design = np.vstack([design, _GRADIENT_WEIGHT * of_slopes])
    return np.linalg.lstsq(design, np.append(values, _GRADIENT_WEIGHT * slopes))[0][1:]


class CorrectedSums:
    """The compressed sums with their correction, as a stand-in for the full ones."""

    def __init__(self, exact: Target, compressed: Target, draws: Array, run: Run) -> None:
        """The plane is fitted at some of the draws, which are roughly of the posterior."""
        assert isinstance(compressed.likelihood, Compressed)
        self._exact, self._compressed, self._thinned = exact, compressed, compressed.likelihood
        self._frame, self._level = Frame.of(draws), 0.0
        run.describe("correcting to the full sums")
        by_gradients = draws.shape[1] > _MOST_FOR_VALUES
        count = _FITTED_GRADIENTS if by_gradients else _FITTED_VALUES
        fitted_at = run.rng().choice(draws, count, replace=False)
        self._seen = run.at("fitted").once(partial(self._compare, fitted_at, by_gradients))
        self._correction = self._frame.plane(
            self._seen["position"], self._seen["difference"], self._seen.get("gradient")
        )
        self.target = replace(compressed, correction=self._correction)

    def check(self, fresh: Array, run: Run) -> float:
        """The rms of what the correction leaves of the difference in ln L, at fresh draws."""
        run.describe("checking the correction")
        new = run.once(partial(self._compare, fresh, False))
        self._seen = {name: np.concatenate([self._seen[name], new[name]]) for name in new}
        left = new["difference"] - self._correction(fresh)[0]
        self._level = left.mean()
        return float(left.std(ddof=1)) if np.isfinite(left).all() else np.inf

    def weigh(self, position: Array) -> tuple[Array, Estimate]:
        """The log weights of draws of the corrected sums, and their counts and guards.

        The weights are equal, unless one of the events with the fewest effective samples, which
        are summed whole here, is impossible.
        """
        full, compressed = self._exact.likelihood, self._thinned
        points, seen = self._exact.prior.points(position), self._seen
        count, effective = compressed.of_whole_campaign(points)
        count *= np.exp(seen["log_count_ratio"].mean())
        effective *= np.exp(seen["log_n_eff_ratio"].mean())

        watched = self._poorest_events(points)
        log_weight = np.where(np.isfinite(watched.log_likelihood), self._level, -np.inf)
        passes = effective > INJECTIONS_PER_EVENT * full.n_events
        return log_weight, Estimate(-count, count, effective, watched.min_n_eff_event, passes)

    @cached_property
    def _poorest_events(self) -> Estimator:
        """The method's own sums for the events that had the fewest effective samples."""
        full, fewest = self._exact.likelihood, self._seen["event_n_eff"].min(axis=0)
        poorest = full.events.subsets(np.sort(np.argsort(fewest)[:_WATCHED_EVENTS]))
        grid = self._thinned.grid
        knots = grid.mass_knots, grid.distance_knots
        return full.of_events_alone(Nodes.join(list(poorest)), grid.model, knots, full.kernel)

    def event_terms(self, position: Array) -> tuple[Array, Array]:
        """ln(T I_i) as (draw, event), each with a plane of its own; and N_exp. Both at R0 = 1."""
        seen, (terms, count) = self._seen, self._compressed.event_terms(position)
        known, wanted = (self._frame.design(x) for x in (seen["position"], position))
        penalty = np.diag([0, *[_RIDGE] * (known.shape[1] - 1)])
        response = wanted @ np.linalg.solve(known.T @ known + penalty, known.T)
        terms += response @ np.nan_to_num(seen["event_difference"], neginf=0)
        return terms, count * np.exp(response @ seen["log_count_ratio"])

    def _compare(self, position: Array, gradient: bool, _: np.random.Generator) -> State:
        full = self._exact.evaluate(position, gradient=gradient)
        rough = self._compressed.evaluate(position, gradient=gradient)
        sums, rough_sums = full.at_unit_rate, rough.at_unit_rate
        check_early(sums, self._exact.likelihood)
        _, effective = self._thinned.of_whole_campaign(self._exact.prior.points(position))
        return {
            "position": position,
            "difference": full.log_likelihood - rough.log_likelihood,
            "event_difference": (sums.event_terms - rough_sums.event_terms).astype(np.float32),
            "event_n_eff": sums.event_n_eff.astype(np.float32),
            "log_count_ratio": np.log(sums.estimate.n_expected / rough_sums.estimate.n_expected),
            "log_n_eff_ratio": np.log(sums.estimate.n_eff_injections / effective),
        } | ({"gradient": full.gradient - rough.gradient} if gradient else {})


class Bridge:
    """A stand-in in two steps, for a model whose chains are long.

    The chains follow coarse sums, which no plane could correct well enough. Each of their draws is
    then weighted by fine sums, which one can.
    """

    def __init__(
        self, fine_sums: Callable[[int], CorrectedSums], coarse: Target, draws: Array, run: Run
    ) -> None:
        """`fine_sums` makes them, and is told how many times they have had to be refined."""
        self._fine_sums, self._fine, self._refinements = fine_sums, fine_sums(0), 0

        def compare(rng: np.random.Generator) -> State:
            position = rng.choice(draws, _BRIDGE_GRADIENTS, replace=False)
            both = self._fine.target, coarse
            good, rough = (one.evaluate(position, gradient=True) for one in both)
            difference = good.log_likelihood - rough.log_likelihood
            gradient = good.gradient - rough.gradient
            return {"position": position, "difference": difference, "gradient": gradient}

        self.target = replace(coarse, correction=Frame.of(draws).plane(**run.once(compare)))

    def check(self, fresh: Array, run: Run) -> float:
        """Check the fine sums. If they fail, finer ones may serve the same chains."""
        rms = self._fine.check(fresh, run.at(self._refinements))
        if rms <= MAX_RMS or self._refinements:
            return rms
        self._refinements, self._fine = 1, self._fine_sums(1)
        return self.check(fresh, run)

    def event_terms(self, position: Array) -> tuple[Array, Array]:
        return self._fine.event_terms(position)

    def weigh(self, position: Array) -> tuple[Array, Estimate]:
        """Return the log weights of draws of `target`, and their counts and guards."""
        log_weight, estimate = self._fine.weigh(position)
        return log_weight + self.log_ratio(position), estimate

    def log_ratio(self, position: Array) -> Array:
        """Return ln of the fine likelihood over the coarse one."""
        return self._fine.target.log_likelihood(position) - self.target.log_likelihood(position)
