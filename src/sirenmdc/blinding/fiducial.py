"""The draw of a universe's hyperparameters, from a smooth fit to the GWTC-3 posterior.

The fit is a Gaussian copula. Its quantiles and rank correlations are those of the LVK's
power-law-plus-peak posterior, except for kappa and z_p, from Li, Tang, Wang and Fan (2024).
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import ceil, floor, log10
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.config.schema import MAX_SOURCES, Config
from sirenmdc.config.universe import Fiducial
from sirenmdc.errors import UserError
from sirenmdc.exchange.hyperposteriors import read_hyperposterior
from sirenmdc.models.parameters import Bounds
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model
from sirenmdc.simulate.vectors import draw_vectors

QUANTILES = {  # 5%, 50%, 95%
    "alpha": (2.91, 3.40, 3.99),
    "beta": (-0.25, 1.08, 2.84),
    "delta_m": (1.60, 4.83, 8.15),
    "m_low": (3.55, 5.08, 5.95),
    "m_high": (77.5, 86.9, 98.3),
    "mu_g": (29.9, 33.7, 36.0),
    "sigma_g": (1.45, 3.56, 8.14),
    "lambda_g": (0.013, 0.039, 0.097),
    "gamma": (0.86, 2.73, 4.55),
    "R0": (10.6, 17.3, 27.6),
    "kappa": (0.28, 2.64, 5.60),
    "z_p": (0.72, 2.36, 3.77),
}
_SPEARMAN = [  # Each of the first ten with those before it; kappa and z_p are independent.
    [],
    [0.07],
    [0.14, -0.03],
    [0.04, 0.02, -0.80],
    [0.11, -0.06, 0.04, -0.01],
    [-0.26, -0.24, 0.01, -0.03, -0.03],
    [0.26, 0.09, 0.01, 0.02, 0.07, -0.46],
    [-0.43, -0.09, -0.57, 0.55, -0.01, -0.12, 0.18],
    [0.42, -0.29, -0.01, 0.03, -0.01, -0.17, -0.07, -0.32],
    [0.01, 0.13, -0.09, -0.05, 0.02, 0.12, 0.05, -0.10, -0.60],
]
_SCORE_95 = 1.6448536269514722
"""The 95% quantile of a unit Gaussian."""
_MAX_TRIES = 200_000
_MAX_COUNTS = 5000
_TRIALS, _FEWEST_TRIALS = 200, 20
_NO_UNIVERSE = (
    "no universe lies within both the priors and fiducial.yearly_count; widen one of them"
)


class Copula(NamedTuple):
    """Each marginal is the shifted log-normal through its three quantiles."""

    quantiles: dict[str, Sequence[float]]
    spearman: Array

    @classmethod
    def gwtc3(cls) -> Copula:
        spearman = np.eye(len(QUANTILES))
        for i, row in enumerate(_SPEARMAN):
            spearman[i, :i] = spearman[:i, i] = row
        return cls(dict(QUANTILES), spearman)

    @classmethod
    def of(cls, path: Path, model: Model) -> Copula:
        """Of the model's parameters that vary in a user's posterior. No row of it is ever drawn."""
        samples = read_hyperposterior(path, model.parameters)
        ends = {name: np.quantile(column, [0.05, 0.5, 0.95]) for name, column in samples.items()}
        quantiles = {name: list(three) for name, three in ends.items() if np.diff(three).all()}
        if not quantiles:
            raise UserError(f"no parameter varies in {path}; give a posterior's samples")
        ranks = [samples[name].argsort().argsort() for name in quantiles]
        return cls(dict(quantiles), np.atleast_2d(np.corrcoef(ranks)))

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        correlation = np.where(np.eye(len(self.spearman)), 1, 2 * np.sin(np.pi / 6 * self.spearman))
        # Tied columns can leave it singular, or a little worse.
        lack = max(0, 1e-6 - np.linalg.eigvalsh(correlation)[0])
        correlation = (correlation + lack * np.eye(len(correlation))) / (1 + lack)
        scores = rng.multivariate_normal(0 * correlation[0], correlation, count, method="cholesky")
        low, median, high = np.array(list(self.quantiles.values())).T
        skew = (high - median) / (median - low)
        skew = np.where(abs(skew - 1) < 1e-6, 1 + 1e-6, skew)
        values = median + (high - median) * (skew ** (scores / _SCORE_95) - 1) / (skew - 1)
        return dict(zip(self.quantiles, values.T, strict=True))


def draw_fiducial(settings: Fiducial, bounds: Bounds, rng: np.random.Generator) -> dict[str, float]:
    """Draw one universe inside the bounds and the window on the count. Given values are kept."""
    for values in _in_window(settings, _candidates(settings, bounds, rng)):
        return values
    raise UserError(_NO_UNIVERSE)


class DrawRanges(NamedTuple):
    """What anyone may know of a secret draw: how far each parameter can go, and how it scatters."""

    bounds: dict[str, tuple[float, float]]
    deviations: dict[str, float]

    @classmethod
    def of(cls, settings: Fiducial, priors: Bounds) -> DrawRanges:
        """Measure the ranges on trial universes, which are public and owe nothing to the secret.

        The priors and the uniform ranges are hard limits. A posterior and the window on the count
        confine a parameter with no sharp edge, so its bounds are also held to twice the span of the
        trials. The secret draw is then made inside these bounds, which makes them exact.
        """
        candidates = _candidates(settings, priors, np.random.default_rng(0))
        trials = list(islice(_in_window(settings, candidates), _TRIALS))
        if not trials:
            raise UserError(_NO_UNIVERSE)
        if len(trials) < _FEWEST_TRIALS:
            # So few say little of the span. Those that miss the window can only overstate it.
            trials += islice(_candidates(settings, priors, np.random.default_rng(0)), _TRIALS)
        bounds, deviations, uniform = {}, {}, _uniform_ranges(settings)
        for name in settings.simulated.names:
            column = np.array([trial[name] for trial in trials])
            limits = [priors[name]]
            if name not in settings.values:
                limits.append(uniform.get(name, priors[name]))
            if name in settings.values or len(trials) >= _FEWEST_TRIALS:
                limits.append(_twice_the_span(column))
            bounds[name] = max(low for low, _ in limits), min(high for _, high in limits)
            deviations[name] = float(f"{np.std(column - column[0]):.3g}")
        return cls(bounds, deviations)


def _twice_the_span(column: Array) -> tuple[float, float]:
    """Return an interval twice as wide as the values, rounded outwards to a few digits."""
    low, high = float(column.min()), float(column.max())
    if low == high:
        return low, high
    margin, scale = (high - low) / 2, 10 ** max(0, 1 - floor(log10(high - low)))
    return floor((low - margin) * scale) / scale, ceil((high + margin) * scale) / scale


def _posteriors(settings: Fiducial) -> list[Copula]:
    own = [Copula.of(settings.posterior, settings.simulated)] if settings.posterior else []
    return [Copula.gwtc3(), *own]


def _uniform_ranges(settings: Fiducial) -> dict[str, tuple[float, float]]:
    """Return the ranges of the parameters that are not drawn from a posterior."""
    parameters, (gwtc3, *own) = settings.simulated.parameters.items(), _posteriors(settings)
    # A model may give a standard parameter a draw of its own, which takes the place of GWTC-3's.
    covered = {name for name, one in parameters if name in gwtc3.quantiles and not one.drawn}
    covered |= {name for copula in own for name in copula.quantiles}
    others = {name: one.drawn or one.prior for name, one in parameters if name not in covered}
    return others | settings.uniform


def _candidates(
    settings: Fiducial, bounds: Bounds, rng: np.random.Generator
) -> Iterator[dict[str, float]]:
    """Draw universes inside the bounds, whatever their number of mergers."""
    for name, value in settings.values.items():
        if not bounds[name][0] <= value <= bounds[name][1]:
            raise UserError(f"fiducial.values.{name} is outside its prior; widen priors.{name}")
    names = settings.simulated.names
    elements = {name for one in settings.simulated.vectors.values() for name in one.elements}
    drawn: dict[str, Array] = {}
    for copula in _posteriors(settings):
        drawn |= copula.draw(_MAX_TRIES, rng)
    for name, (start, end) in _uniform_ranges(settings).items():
        if name not in elements:
            drawn[name] = rng.uniform(start, end, _MAX_TRIES)
    inside = np.ones(_MAX_TRIES, bool)
    for name in set(names) - set(settings.values) - elements:
        inside &= (drawn[name] >= bounds[name][0]) & (drawn[name] <= bounds[name][1])
    for row in np.flatnonzero(inside)[:_MAX_COUNTS]:
        values = {name: float(column[row]) for name, column in drawn.items()} | settings.values
        values = draw_vectors(settings, values, bounds, rng) | values
        if all(bounds[name][0] <= values[name] <= bounds[name][1] for name in elements):
            yield {name: values[name] for name in names}


def _in_window(
    settings: Fiducial, universes: Iterable[dict[str, float]]
) -> Iterator[dict[str, float]]:
    """Keep the universes whose yearly count of mergers is in the window, and a wholly given one."""
    model, (low, high) = settings.simulated, settings.yearly_count
    is_given = len(settings.values) == len(model.names)
    for values in universes:
        if is_given or low <= Population.at(values, model).yearly_count() <= high:
            yield values


def source_ceiling(config: Config) -> int:
    """A public bound on the number of sources. All work and all files are of this size."""
    yearly, model = config.fiducial.yearly_count[1], config.fiducial.simulated
    if len(config.fiducial.values) == len(model.names):
        yearly = Population.at(config.fiducial.values, model).yearly_count()
    expected = yearly * config.observing_time_yr
    if expected > MAX_SOURCES:
        raise UserError(
            f"config: up to {expected:.2g} sources, past the limit of {MAX_SOURCES:.0g}; "
            "lower observing_time_yr or fiducial.yearly_count"
        )
    return int(expected + 8 * np.sqrt(expected) + 20)
