"""The numbers in a report."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.cosmology import FlatLCDM
from sirenmdc.models.parameters import NAMES

Truth = Mapping[str, float] | None
ONE_SIGMA = (0.158655, 0.5, 0.841345)
REDSHIFTS = np.linspace(0, 4, 201)


class Expansion(NamedTuple):
    """H(z) at `REDSHIFTS`: the median and the 68% interval."""

    low: Array
    median: Array
    high: Array

    @classmethod
    def of(cls, fit: Posterior) -> "Expansion":
        cosmologies = FlatLCDM(*(fit.samples[name][:, None] for name in FlatLCDM._fields))
        return cls(*np.quantile(cosmologies.hubble(REDSHIFTS), ONE_SIGMA, axis=0))

    @property
    def precision(self) -> Array:
        """Half the interval's width, over the median."""
        return (self.high - self.low) / (2 * self.median)


def label(fit: Posterior) -> str:
    return f"{fit.attributes['method']}, S/N > {fit.attributes['snr_cut']:g}"


def summarise(fit: Posterior, truth: Truth) -> dict[str, Any]:
    """One fit's entry in summary.json."""
    entry = {
        "snr_cut": float(fit.attributes["snr_cut"]),
        "method": str(fit.attributes["method"]),
        "variant": None,
        "team": None,
        "n_events": int(fit.attributes["n_events"]),
    }
    if not fit.converged:
        return entry | {"failure": str(fit.attributes["failure"])}
    precision = Expansion.of(fit).precision
    return entry | {
        "effective_samples": float(np.min(fit.diagnostics["effective_samples"])),
        "best_hubble": {"z": REDSHIFTS[precision.argmin()], "precision": precision.min()},
        "parameters": {
            name: _marginal(fit.samples[name], truth[name] if truth else None) for name in NAMES
        },
    }


def _marginal(samples: Array, true: float | None) -> dict[str, float]:
    low, median, high = np.quantile(samples, ONE_SIGMA)
    numbers = {"median": median, "std": samples.std(), "low": low, "high": high}
    return numbers if true is None else numbers | {"truth_quantile": np.mean(samples < true)}
