"""The numbers in a report."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.models.registry import STANDARD
from sirenmdc.report.densities import PIVOT
from sirenmdc.report.doubts import doubts
from sirenmdc.report.results import summary_rows
from sirenmdc.report.rounding import rounded
from sirenmdc.report.story import Story, hubble_draws

Truth = Mapping[str, float]
"""Empty while blind. It lacks the parameters that the simulated model has nothing like."""
ONE_SIGMA = (0.158655, 0.5, 0.841345)
_MIDDLE = (REDSHIFTS > 0.7) & (REDSHIFTS < 1.8)


class Band(NamedTuple):
    """A median, and the 68% interval about it."""

    low: Array
    median: Array
    high: Array

    @classmethod
    def of(cls, draws: Array) -> Band:
        # Sorting is vectorised, and far quicker than the selection that `quantile` would make.
        ascending = np.sort(np.asarray(draws, float).T)
        index, rest = np.divmod(np.multiply(ONE_SIGMA, len(draws) - 1), 1)
        below, above = (
            ascending[..., np.minimum(index.astype(int) + k, len(draws) - 1)] for k in (0, 1)
        )
        return cls(*(below + rest * (above - below)).T)

    @property
    def half_width(self) -> Array:
        return (self.high - self.low) / 2

    @property
    def precision(self) -> Array:
        return self.half_width / self.median

    def figure_of_merit(self, grid: Array) -> float:
        """The inverse of its area."""
        area = np.trapezoid(self.high - self.low, grid)
        return float(1 / area) if area > 0 else np.nan


def hubble_figures(draws: Array, true: Array | None = None) -> dict[str, Any]:
    """From H(z) as (draw, knot)."""
    if not len(draws):
        return dict.fromkeys(["best_hubble", "mean_hubble_precision", "pivot_hubble"])
    band, knot = Band.of(draws), np.searchsorted(REDSHIFTS, PIVOT)
    precision, median = band.precision, band.median[knot]
    pivot = {"z": PIVOT, "median": median, "precision": precision[knot]}
    if true is not None:
        pivot |= {
            "bias": median / true[knot] - 1,
            "truth_quantile": np.mean(draws[:, knot] < true[knot]),
        }
    return {
        "best_hubble": {"z": REDSHIFTS[precision.argmin()], "precision": precision.min()},
        "mean_hubble_precision": precision[_MIDDLE].mean(),
        "pivot_hubble": pivot,
    }


def summarise(fit: Posterior, story: Story) -> dict[str, Any]:
    """One fit's entry in summary.json."""
    entry = {
        "snr_cut": fit.snr_cut,
        "method": str(fit.attributes["method"]),
        "variant": fit.variant,
        "team": fit.team,
        "n_events": int(fit.attributes["n_events"]),
    }
    if not fit.converged:
        return entry | {"failure": str(fit.attributes["failure"])}
    entry["effective_samples"] = float(np.min(fit.diagnostics["effective_samples"]))
    entry["model"] = fit.model if fit.team else STANDARD.public() | fit.model
    entry["doubts"] = [doubt._asdict() for doubt in doubts(fit)]
    parameters = {
        name: row | _marginal(fit.samples[name], name, story.compared_with(fit))
        for name, row in summary_rows(fit).items()
    }
    hubble = hubble_figures(hubble_draws(fit), story.true_curves.get("hubble"))
    return entry | hubble | {"parameters": parameters}


def interval(samples: Array) -> tuple[str, str, str]:
    """The median, and how far the 68% interval reaches above and below it, as text."""
    band = Band.of(samples)
    median, above, below = band.median, band.high - band.median, band.median - band.low
    error = band.half_width
    return rounded(median, error), rounded(above, error), rounded(below, error)


def _marginal(samples: Array, name: str, truth: Truth) -> dict[str, float | None]:
    is_free = np.ptp(samples) > 0
    numbers = Band.of(samples)._asdict()
    if truth:
        is_scored = is_free and name in truth
        numbers["truth_quantile"] = np.mean(samples < truth[name]) if is_scored else None
    return numbers
