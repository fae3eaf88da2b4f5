"""Find the posterior's modes from the prior, for any method. The search never sees a truth.

Each start climbs by the method of Levenberg (1944) and Marquardt (1963), with the information from
the events' scores as its Hessian. Many starts climb on a few hundred events. The distinct summits
go on to about six times as many, compressed around what the last stage found, and so on to the
whole catalogue. At each stage a scan along every parameter looks for a summit that was missed.

The climb is in the probit of each position's place in the prior's box, where there are no bounds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.scores import Scores
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.target import FitError, Target

_PRIOR_DRAWS, _STARTS, _MAX_MODES = 128, 16, 4
_FIRST_STAGE, _GROWTH = 400, 6
_MARGIN = 12.0
"""A mode is dropped once the log of its weight lies so far below the best one's."""
_MAX_STEPS, _TOLERANCE = 60, 0.03
_DAMPINGS, _LENGTHS = np.array([[0, 0, 0, 3, 15, 100, 1e3, 3e4], [2, 1, 0.35, 1, 1, 1, 1, 1]])
"""The steps that are tried at once. A damping is in units of the prior's own information."""
_LONGEST_STEP, _MAX_PROBIT = 1.5, 5.0
_ACROSS_THE_PRIOR = ndtri((np.arange(12) + 0.5) / 12)
_NEARBY = np.outer([-1, 1], 2.0 ** np.arange(1, 7)).ravel()
_LANDMARKS = 32


class Modes(NamedTuple):
    """The summits, best first, with a Gaussian about each (Laplace's approximation)."""

    centre: Array  # (mode, coordinate), in probits
    information: Array  # (mode, coordinate, coordinate)
    log_density: Array

    @property
    def log_weight(self) -> Array:
        return self.log_density - np.linalg.slogdet(self.information)[1] / 2

    def take(self, rows: Array) -> Modes:
        return Modes(*(field[rows] for field in self))

    def shares(self, flattening: float) -> Array:
        """The modes' weights, raised to the power 1 / flattening so that small ones are seen."""
        return softmax(self.log_weight / flattening)

    def owners(self, count: int, flattening: float) -> Array:
        """Which mode each of so many draws is of."""
        return np.searchsorted(np.cumsum(self.shares(flattening)), (np.arange(count) + 0.5) / count)

    def draw(self, count: int, rng: np.random.Generator, flattening: float = np.inf) -> Array:
        """Probits from the modes' Gaussians, in the numbers that their `shares` give."""
        owner = self.owners(count, flattening)
        roots = np.linalg.cholesky(np.linalg.inv(self.information))
        normal = rng.normal(size=(count, self.centre.shape[1], 1))
        probit = self.centre[owner] + (roots[owner] @ normal)[..., 0]
        return np.clip(probit, -_MAX_PROBIT, _MAX_PROBIT)


def find_modes(likelihood: Estimator, prior: Prior, run: Run) -> Modes:
    """The modes of a likelihood that is quick to compress."""
    order, rng = run.rng("order").permutation(likelihood.n_events), run.rng("prior")
    drawn = prior.draw(_PRIOR_DRAWS, rng)
    around, modes = drawn[:_LANDMARKS], None
    for stage, n_events in enumerate(_stage_sizes(likelihood.n_events)):
        run.describe(f"searching among {n_events} events")
        events, rng = np.sort(order[:n_events]), run.rng("stage", stage)
        target = Target(prior, compress(likelihood, prior.points(around), 1, rng, events), run)
        starts = prior.box.probit(_best(drawn, target)) if modes is None else modes.centre
        modes = _climb(starts, target)
        if len(missed := _scan(modes, target)):
            modes = _climb(np.vstack([modes.centre, missed]), target)
        around = prior.box.position(modes.draw(_LANDMARKS, rng))
    assert modes is not None
    return modes


def _stage_sizes(n_events: int) -> list[int]:
    """How many events each stage sees. There are two at least, since the first is very rough."""
    count = max(1, round(np.log(n_events / _FIRST_STAGE) / np.log(_GROWTH)))
    return list(map(round, np.geomspace(min(_FIRST_STAGE, n_events), n_events, count + 1)))


def _best(drawn: Array, target: Target) -> Array:
    values = target.log_likelihood(drawn)
    if np.isnan(values).any():
        raise FitError("the likelihood is not a number at some point; narrow the priors")
    if not np.isfinite(values).any():
        raise FitError("the likelihood is zero wherever the prior was tried; widen the priors")
    return drawn[np.argsort(-values)[: min(_STARTS, np.isfinite(values).sum())]]


def _log_density(probit: Array, target: Target) -> Array:
    """The log posterior per unit of the probits, less a constant."""
    rows = probit.reshape(-1, probit.shape[-1])
    values = target(target.prior.box.position(rows)) - np.sum(rows**2, axis=1) / 2
    return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf).reshape(probit.shape[:-1])


def _climb(starts: Array, target: Target) -> Modes:
    """The distinct summits that these starts lead to."""
    size = starts.shape[1]
    first_guess = np.tile(100.0 * target.likelihood.n_events * np.eye(size), (len(starts), 1, 1))
    modes = Modes(starts.copy(), first_guess, _log_density(starts, target))
    is_climbing = np.ones(len(starts), bool)
    for step in range(_MAX_STEPS):
        rows = np.flatnonzero(is_climbing)
        # The scores cost a call for each parameter, and change slowly.
        if step % max(1, size // 6) == 0:
            modes.information[rows] = [_information(modes.take(row), target) for row in rows]
        damped = modes.information[rows, None] + _DAMPINGS[:, None, None] * np.eye(size)
        gradient = target.in_probits(modes.centre[rows])[1][:, None, :, None]
        moves = _LENGTHS[:, None] * np.linalg.solve(damped, gradient)[..., 0]
        moves /= np.maximum(abs(moves).max(axis=2, keepdims=True) / _LONGEST_STEP, 1)
        tried = np.clip(modes.centre[rows, None] + moves, -_MAX_PROBIT, _MAX_PROBIT)
        values = _log_density(tried, target)
        gain = values.max(axis=1) - modes.log_density[rows]
        better = gain > 0
        modes.centre[rows[better]] = tried[better, values.argmax(axis=1)[better]]
        modes.log_density[rows[better]] = values.max(axis=1)[better]
        is_climbing[rows] = gain > _TOLERANCE

        kept = _distinct(modes)
        modes, is_climbing = modes.take(kept), is_climbing[kept]
        if not is_climbing.any():
            break
    modes = modes.take(np.flatnonzero(modes.log_density > modes.log_density.max() - 4 * _MARGIN))
    modes.information[:] = [
        _information(modes.take(row), target) for row in range(len(modes.centre))
    ]
    best = np.argsort(-modes.log_weight)[:_MAX_MODES]
    return modes.take(best[modes.log_weight[best] > modes.log_weight.max() - _MARGIN])


def _information(mode: Modes, target: Target) -> Array:
    """The information at one mode's centre: the events', the prior's and the probits' own."""
    prior = target.prior
    steps = np.clip(0.5 / np.sqrt(np.diag(mode.information)), 1e-4, 0.1)
    position = prior.box.position(mode.centre + np.vstack([0 * steps, np.diag(steps)]))
    stretch = prior.box.stretch(mode.centre)
    of_prior = np.outer(stretch, stretch) * prior.information(position[0])
    return events_information(target, position, steps) + of_prior + np.eye(len(steps))


def events_information(target: Target, position: Array, steps: Array) -> Array:
    """The events' information at the first position. Each of the rest is one of the steps away."""
    sums, n_events = target.evaluate(position).at_unit_rate, target.likelihood.n_events
    count = sums.estimate.n_expected
    mean, variance = (moment[0] for moment in target.prior.rate.moments(count[:1], n_events))
    curvature = np.clip(mean * count[0] - variance * count[0] ** 2, 0, 3 * n_events)
    return Scores.from_steps(sums.event_terms, count, steps).information(curvature)


def _distinct(modes: Modes) -> Array:
    """The rows, best first, of those that do not lie within the bulk of a better one's Gaussian."""
    kept: list[int] = []
    for row in np.argsort(-modes.log_density):
        offsets = modes.centre[row] - modes.centre[kept]
        distances = np.einsum("mi,mij,mj->m", offsets, modes.information[kept], offsets)
        if np.all(distances > 4 + offsets.shape[1]):
            kept.append(row)
    return np.array(kept)


def _scan(modes: Modes, target: Target) -> Array:
    """Other summits along each parameter through the best mode, which may be worth a climb.

    No gradient leads over a gap, as from below the heaviest event to an m_high above it.
    """
    centre, size = modes.centre[0], modes.centre.shape[1]
    nearby = centre[:, None] + _NEARBY / np.sqrt(np.diag(modes.information[0]))[:, None]
    knots = np.hstack([centre[:, None], nearby, np.tile(_ACROSS_THE_PRIOR, (size, 1))])
    knots = np.sort(np.clip(knots, -_MAX_PROBIT, _MAX_PROBIT), axis=1)
    lines = np.where(np.eye(size, dtype=bool)[:, None], knots[..., None], centre)
    # A smoothness prior leaves no gap along its elements, and they are many.
    is_plain = ~np.isin(target.prior.sampled, target.prior.smooth_columns)
    if not is_plain.any():
        return modes.centre[:0]
    lines, knots, centre = lines[is_plain], knots[is_plain], centre[is_plain]
    values = np.pad(_log_density(lines, target), [(0, 0), (1, 1)], constant_values=-np.inf)
    middle = values[:, 1:-1]
    is_summit = (middle > values[:, :-2]) & (middle >= values[:, 2:]) & (knots != centre[:, None])
    is_summit &= middle > modes.log_density[0] - 4 * _MARGIN
    return lines[is_summit][np.argsort(-middle[is_summit])[:_MAX_MODES]]
