"""All that a report is made from, and the ways in which its parts ask for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Method
from sirenmdc.config.fits import FIXED_OM0
from sirenmdc.io.bench import Bench
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES

Samples = Mapping[str, Array]
_ORDER = {method.value: place for place, method in enumerate(Method)}


@dataclass(frozen=True)
class Story:
    """Without a truth, the report is blinded."""

    fits: Sequence[Posterior]
    observing_time_yr: float
    observed_snr: Array | None = None  # by public row
    bench: Bench | None = None
    truth: Mapping[str, float] | None = None
    sources: Mapping[str, Array] | None = None

    @cached_property
    def ordered(self) -> list[Posterior]:
        def place(fit: Posterior) -> tuple:
            return fit.snr_cut, fit.variant or "", _ORDER.get(fit.attributes["method"], len(_ORDER))

        return sorted(self.fits, key=place)

    @cached_property
    def results(self) -> list[Posterior]:
        """The converged fits, but for the one with Om0 fixed, whose value may be wrong."""
        return [fit for fit in self.ordered if fit.converged and fit.variant != FIXED_OM0]

    @cached_property
    def fixed(self) -> Posterior | None:
        return next((f for f in self.fits if f.converged and f.variant == FIXED_OM0), None)

    @cached_property
    def by_cut(self) -> dict[float, list[Posterior]]:
        """The results that are no variants, from the lowest cut up."""
        main = [fit for fit in self.results if fit.variant is None]
        return {fit.snr_cut: [one for one in main if one.snr_cut == fit.snr_cut] for fit in main}

    @cached_property
    def pooled(self) -> dict[float, Samples]:
        """Each cut's methods together, as in the study."""
        return {
            cut: {name: np.concatenate([fit.samples[name] for fit in fits]) for name in NAMES}
            for cut, fits in self.by_cut.items()
        }

    @property
    def top_fits(self) -> list[Posterior]:
        """At the highest cut, for which the study shows its corner plot and its maps."""
        return self.by_cut[max(self.by_cut)] if self.by_cut else []

    def model(self, samples: Samples) -> dict[str, float]:
        """The truth if it is known, and otherwise the sample nearest to the middle of the rest."""
        if self.truth:
            return dict(self.truth)
        ranks = np.array([samples[name].argsort().argsort() for name in free_names(samples)])
        middle = np.abs(ranks - ranks.shape[1] / 2).max(axis=0).argmin()
        return {name: float(samples[name][middle]) for name in NAMES}

    @property
    def model_name(self) -> str:
        return "fiducial model" if self.truth else "fitted model"


def free_names(samples: Samples) -> list[str]:
    return [name for name in NAMES if np.ptp(samples[name]) > 0]


def label(fit: Posterior) -> str:
    return f"{fit.name}, {cut_label(fit.snr_cut)}"


def cut_label(cut: float) -> str:
    return f"S/N > {cut:g}"
