"""All that a report is made from, and the ways in which its parts ask for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Method
from sirenmdc.config.fits import FIXED_OM0
from sirenmdc.io.bench import Bench
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import REDSHIFTS, curves, curves_at
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS, STANDARD, Model

Samples = Mapping[str, Array]
MOST_IN_A_CORNER = 16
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
    sealed_curves: Mapping[str, Array] = field(default_factory=dict)
    simulated: Model | None = STANDARD  # None for a user's own, which a report never loads

    @cached_property
    def compared(self) -> dict[str, float]:
        """The truth, and for a larger model's parameters the values that make it the true one."""
        neutral = {k: p.neutral for k, p in KNOWN_PARAMETERS.items() if p.neutral is not None}
        return (neutral if self.simulated else {}) | dict(self.truth) if self.truth else {}

    def compared_with(self, fit: Posterior) -> dict[str, float]:
        """The true values that mean the same in the fit's model, as a spline's knots may not."""
        model = Model.built_in(fit.model)
        unlike = model.unlike(self.simulated) if model and self.simulated else set()
        return {name: value for name, value in self.compared.items() if name not in unlike}

    @cached_property
    def true_curves(self) -> Mapping[str, Array]:
        is_known = self.truth and self.simulated
        return (
            curves_at(self.compared, self.simulated or STANDARD) if is_known else self.sealed_curves
        )

    @cached_property
    def ordered(self) -> list[Posterior]:
        def place(fit: Posterior) -> tuple:
            method = _ORDER.get(fit.attributes["method"], len(_ORDER))
            return fit.snr_cut, fit.team or "", fit.variant or "", method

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
        """The results that are neither variants nor entries, from the lowest cut up."""
        main = [fit for fit in self.results if fit.variant is None and not fit.team]
        return {fit.snr_cut: [one for one in main if one.snr_cut == fit.snr_cut] for fit in main}

    @cached_property
    def pooled(self) -> dict[float, Samples]:
        """Each cut's methods together, as in the study."""
        return {
            cut: {
                name: np.concatenate([fit.samples[name] for fit in fits])
                for name in fits[0].samples
            }
            for cut, fits in self.by_cut.items()
        }

    @cached_property
    def curves(self) -> dict[float, Mapping[str, Array]]:
        """Of each cut's methods together, as (draw, knot)."""
        result: dict[float, Mapping[str, Array]] = {}
        for cut, fits in self.by_cut.items():
            if model := Model.built_in(fits[0].model):
                drawn = curves(self.pooled[cut], model)
            else:
                drawn = {k: np.vstack([fit.curves[k] for fit in fits]) for k in fits[0].curves}
            result[cut] = drawn | {"hubble": np.vstack(list(map(hubble_draws, fits)))}
        return result

    @cached_property
    def entries(self) -> list[Posterior]:
        return [fit for fit in self.results if fit.team]

    @property
    def top_fits(self) -> list[Posterior]:
        """At the highest cut, for which the study shows its corner plot and its maps."""
        return self.by_cut[max(self.by_cut)] if self.by_cut else []

    def model(self, fit: Posterior) -> tuple[dict[str, float], Model] | None:
        """The truth if it is known, and otherwise the sample nearest to the middle of the rest.

        It is None if its formulae are a user's own.
        """
        if self.truth:
            return self.simulated and (dict(self.truth), self.simulated)
        samples, model = fit.samples, Model.built_in(fit.model)
        ranks = np.array([samples[name].argsort().argsort() for name in free_names(samples)])
        middle = np.abs(ranks - ranks.shape[1] / 2).max(axis=0).argmin()
        return model and ({name: float(column[middle]) for name, column in samples.items()}, model)

    @property
    def model_name(self) -> str:
        return "fiducial model" if self.truth else "fitted model"


def all_names(fits: Sequence[Posterior]) -> list[str]:
    return ordered({name for fit in fits for name in fit.samples})


def free_names(samples: Samples) -> list[str]:
    """Return the parameters whose central 68% of samples are not all one value."""

    def varies(column: Array) -> bool:
        tail = int(0.16 * len(column))
        return bool(np.diff(np.sort(column)[[tail, -1 - tail]])[0])

    return [name for name in ordered(samples) if varies(samples[name])]


def is_of_a_vector(name: str) -> bool:
    """Tell whether a name is of a vector's element, such as a spline's knot, or of its scale."""
    return bool(re.search(r"_(\d\d+|log_scale)$", name))


def scalars(names: list[str]) -> list[str]:
    """Return the names that mean something alone, or all of them if none does."""
    return [name for name in names if not is_of_a_vector(name)] or names


def leading(names: list[str]) -> list[str]:
    """Return as many of the ordered names as a corner plot can show.

    The elements of a vector, such as `mass_knot_07`, give way to the other parameters, and are
    then taken evenly.
    """
    elements = [name for name in names if re.search(r"_\d\d+$", name)]
    others = [name for name in names if name not in elements][:MOST_IN_A_CORNER]
    room = min(MOST_IN_A_CORNER - len(others), len(elements))
    kept = {*others, *(elements[i * len(elements) // room] for i in range(room))}
    return [name for name in names if name in kept]


def hubble_draws(fit: Posterior, knots: slice = slice(None)) -> Array:
    """H(z) as (draw, knot). There are no draws if an entry lacks a parameter of its cosmology."""
    if not (model := Model.built_in({"cosmology": fit.model.get("cosmology", STANDARD.cosmology)})):
        return fit.curves["hubble"][:, knots]
    names = (expansion := model.components[0]).parameters()
    if set(names) - set(fit.samples):
        return np.empty((0, len(REDSHIFTS[knots])))
    return expansion.from_point({k: fit.samples[k][:, None] for k in names}).hubble(
        REDSHIFTS[knots]
    )


def label(fit: Posterior) -> str:
    return f"{fit.name}, {cut_label(fit.snr_cut)}"


def cut_label(cut: float) -> str:
    return f"S/N > {cut:g}"
