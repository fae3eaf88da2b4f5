"""Test a fit against the flexible models without fitting them. This needs no truth.

The events' samples and the injections are resampled to one population from the posterior. On those
few nodes the scores of the fitted parameters are finite differences of the rate, and those of the
wider models are the functions in `models/departures.py`. `score_test.py` has the statistics.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.diagnostics import score_test
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.diagnostics.score_test import Moments, WeightedMoments
from sirenmdc.inference.diagnostics.weighing import resampled_rows
from sirenmdc.inference.kernels.cpu import CpuKernel
from sirenmdc.inference.likelihood.compression import tables_of
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Grid, Tables
from sirenmdc.io.model_check import FALSE_ALARMS, SHIFT_REDSHIFTS
from sirenmdc.models import departures
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model

_SAMPLES_AN_EVENT, _FEWEST_SAMPLES = 24, 16_000
_INJECTIONS_AN_EVENT, _FEWEST_INJECTIONS = 20, 24_000
_NODES_AT_ONCE = 2**13
_CANDIDATES = 32
_STEP = 0.7
"""Of the finite differences, in units of the posterior's width. It is long, so as to see edges."""


class Departure(NamedTuple):
    """One kind of departure from the model, with a basis function at each of some places."""

    kind: str
    test: str  # the one of `FALSE_ALARMS` that it belongs to
    share: float  # of that test's false alarms
    places: Array
    basis: Callable[[Array, Array, Population], Array]  # of source-frame m1 and z


DEPARTURES = (
    Departure(
        "mass", "mass structure", 1.0, departures.STRUCTURE_MASSES,
        lambda mass, _z, _fitted: departures.mass_structure(mass),
    ),
    Departure(
        "drift", "mass evolution", 0.75, departures.DRIFT_MASSES,
        lambda mass, z, fitted: departures.mass_drift(mass, z, fitted.mass),
    ),
    Departure(
        "growth", "mass evolution", 0.25, departures.EVOLUTION_MASSES,
        lambda mass, z, _fitted: departures.mass_evolution(mass, z),
    ),
    Departure(
        "rate", "rate shape", 1.0, departures.RATE_REDSHIFTS,
        lambda _mass, z, _fitted: departures.rate_shape(z),
    ),
)  # fmt: skip
_KINDS = np.concatenate([[one.kind] * len(one.places) for one in DEPARTURES])
_TESTS = np.concatenate([[one.test] * len(one.places) for one in DEPARTURES])
_PLACES = np.concatenate([one.places for one in DEPARTURES])


def check_model(
    full: Estimator, compressed: Estimator, points: Array, rng: np.random.Generator
) -> Diagnostics:
    """Return each test's p-value, its clearest departure, and what mending it would do to H(z).

    `points` are the posterior's samples, and `compressed` is a cheap likelihood that is good there.
    """
    centre = _best_of(points[rng.integers(len(points), size=_CANDIDATES)], compressed)
    steps = _steps_about(centre, points)
    residuals, response = score_test.regress(
        _moments(full, _Scorer(centre, steps, full.grid, compressed.grid), rng), len(steps) // 2
    )
    log_hubble = np.array([_log_hubble(step, full.grid.model) for step in steps])
    per_unit = response.T @ (log_hubble[::2] - log_hubble[1::2]) / (2 * _STEP)
    p_values, clearest = np.transpose([_test(name, residuals) for name in FALSE_ALARMS])
    rows = clearest.astype(int)
    # A drifting peak spans several departures, so each test's are mended together.
    mended = [score_test.mend(residuals, per_unit, name == _TESTS) for name in FALSE_ALARMS]
    shifts, errors = np.stack(mended, axis=1)
    return Diagnostics(
        model_p_value=p_values,
        model_departure=np.char.encode(_KINDS[rows]),
        model_place=_PLACES[rows],
        model_significance=residuals.significances[rows],
        model_hubble_shift=shifts,
        model_hubble_shift_error=errors,
    )


def _test(name: str, residuals: Moments) -> tuple[float, int]:
    """Return a test's p-value, and the index of its clearest departure.

    The p-value is the least of several, each over its share of the false alarms (Bonferroni). Bumps
    are tested together and one by one, with half of their share each way. Drifts are tested one by
    one, and share by their information, so that none is spent where there is no feature to drift.
    """
    alone, shares, together = residuals.separate_p_values(), np.zeros(len(_KINDS)), [1.0]
    for departure in (one for one in DEPARTURES if one.test == name):
        own = np.isin(_KINDS, departure.kind)
        if departure.kind == "drift":
            information = residuals.variances[own] + 1e-9
            shares[own] = departure.share * information / information.sum()
        else:
            shares[own] = departure.share / 2 / own.sum()
            joint = residuals.along(np.eye(len(own))[:, own]).joint_p_value()
            together.append(joint / (departure.share / 2))
    rows = np.flatnonzero(shares)
    # In logarithms, since the p-value of a gross fault is too small for a float.
    clearest = rows[np.argmax(residuals.significances[rows] ** 2 / 2 + np.log(shares[rows]))]
    return min(*together, np.min(alone[rows] / shares[rows])), clearest


def _best_of(points: Array, likelihood: Estimator) -> Array:
    """Return the point of the highest likelihood, with R0 at its best for each."""
    estimate = likelihood(points)
    count = estimate.n_expected
    return points[np.argmax(estimate.log_likelihood + count - likelihood.n_events * np.log(count))]


def _steps_about(centre: Array, points: Array) -> Array:
    """Return a step up and a step down each of the posterior's axes, within its samples' range.

    R0 needs none, since the test takes the number of events as given.
    """
    free = np.flatnonzero(np.ptp(points[:, :-1], axis=0) > 0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(points[:, free].T)))
    moves = np.zeros((len(free), 2, len(centre)))
    along = (axes * np.sqrt(np.maximum(variances, 0))).T * points[:, free].std(axis=0)
    moves[..., free] = _STEP * np.stack([along, -along], axis=1)
    return np.clip(centre + moves.reshape(-1, len(centre)), points.min(axis=0), points.max(axis=0))


def _log_hubble(point: Array, model: Model) -> Array:
    return np.log(Population.of(point, model).cosmology.expansion.hubble(np.array(SHIFT_REDSHIFTS)))


class _Scorer:
    """Weighs nodes by the population at the centre, and gives their scores there."""

    def __init__(self, centre: Array, steps: Array, fine: Grid, coarse: Grid) -> None:
        self._population = Population.of(centre, fine.model)
        self._centre = tables_of(centre[None], fine)
        # The tables must reach every node, and the compressed ones reach only their own.
        self._steps = tables_of(steps, coarse._replace(low=fine.low, high=fine.high))
        self._log_distances = np.linspace(fine.low, fine.high + 1e-3, 1024)
        self._redshifts = self._population.cosmology.redshift(np.exp(self._log_distances))
        self.size = len(steps) // 2 + len(_KINDS)

    def resample(self, nodes: Nodes, count: int, rng: np.random.Generator) -> Array:
        """Return the rows of so many draws from each group, as (group, draw)."""
        return resampled_rows(nodes, CpuKernel(nodes).shares(self._centre)[0], count, rng)

    def __call__(self, nodes: Nodes, rows: Array) -> Array:
        """Return the scores of some of the nodes, as (node, direction)."""
        few = nodes.take(rows, np.array([len(rows)]), np.zeros(1))
        z = np.interp(few.log_distance, self._log_distances, self._redshifts).astype(np.float32)
        mass_1 = np.exp(few.log_mass_1) / (1 + z)
        rates = _rates(few, self._steps)
        up, down = rates[::2], rates[1::2]
        # This is the slope of ln(rate) where that is smooth, and it stays finite at an edge.
        fitted = (up - down) / (up + down + 1e-300) / _STEP
        bases = (one.basis(mass_1, z, self._population) for one in DEPARTURES)
        return np.column_stack([fitted.T, *bases])


def _rates(nodes: Nodes, tables: Tables) -> Array:
    """Return the term of each node of one group, as (point, node)."""
    kernel, rates = CpuKernel(nodes), np.empty((len(tables.unit), nodes.size))
    for index, unit in enumerate(tables.unit):
        shares, _, total = kernel.shares(tables.point(index))
        np.multiply(shares, unit * total[0], out=rates[index])
    return rates


def _moments(full: Estimator, scorer: _Scorer, rng: np.random.Generator) -> Moments:
    """Return the moments of the scores, from the resampled events and injections.

    Draws in proportion to the weights give unbiased means, however few they are. Their noise is
    part of the events' scatter, and of the injections' repeats.
    """
    each = max(_SAMPLES_AN_EVENT, _FEWEST_SAMPLES // full.n_events)
    of_events, squares = [], np.zeros((scorer.size, scorer.size))
    for block in full.events:
        for rows in _parts(scorer.resample(block, each, rng)):
            scores = scorer(block, rows.ravel())
            of_events.append(scores.reshape(len(rows), each, -1).mean(axis=1))
            squares += scores.T @ scores / each

    count = max(_INJECTIONS_AN_EVENT * full.n_events, _FEWEST_INJECTIONS)
    picked, repeats = np.unique(scorer.resample(full.injections, count, rng), return_counts=True)
    injections = WeightedMoments(scorer.size)
    for rows, weights in zip(_parts(picked), _parts(repeats / count), strict=True):
        injections.add(scorer(full.injections, rows), weights)
    return score_test.moments(np.concatenate(of_events), squares, injections)


def _parts(rows: Array) -> list[Array]:
    return np.array_split(rows, min(len(rows), -(-rows.size // _NODES_AT_ONCE)))
