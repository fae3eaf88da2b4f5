"""What makes a converged fit's results doubtful. `fit`, the report and the API all ask here."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import COORDINATES
from sirenmdc.io.documents import parse_json
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report.model_check import model_tests

FALSE_ALARM = 0.01
"""A p-value at or below this fails its check."""
_NEAR_THE_PRIOR = 0.15
"""The largest gap between the two cumulative distributions, below which the data add little."""
_HIGH_AT_A_BOUND = 0.3
"""The density at a bound over that at the peak. A Gaussian cut at 1.55 sigma has this."""
_GUARD_PASSES = 0.95
_LIMITS = {  # in the diagnostics: the largest sound value, what it is, and the cure
    "r_hat": (1.05, "R-hat", "Raise fit.effective_samples."),
    "divergent_fraction": (0.01, "The share of divergent steps", "Compare with mc."),
}
_LARGEST_SHIFT = 0.5
_MOST_NAMED = 10


class Doubt(NamedTuple):
    kind: str  # "prior bounds", "fills prior", "event samples" or "failed check"
    subjects: list[str]  # the parameters, events or coordinates that it concerns
    message: str


def doubts(fit: Posterior) -> list[Doubt]:
    """Return every reason for doubt that the fit's own record shows. None needs the truth."""
    return [*_failed_checks(fit), *_sparse_events(fit), *_of_priors(fit)]


def settings_of(fit: Posterior) -> dict[str, Any]:
    """Return the settings that the fit records. An outside entry records none."""
    settings = parse_json(str(fit.attributes.get("settings", "{}")), "a fit's settings")
    return settings if isinstance(settings, dict) else {}


def priors_of(fit: Posterior) -> dict[str, Marginal]:
    """Return the priors that the fit records, if it does."""
    try:
        priors = settings_of(fit)["priors"]
        return {k: Marginal(*map(float, priors[k])) for k in ordered(priors)}
    except KeyError, TypeError, ValueError:
        return {}


def _of_priors(fit: Posterior) -> Iterator[Doubt]:
    unmeasured, levels = [], np.linspace(0.02, 0.98, 49)
    for name, prior in priors_of(fit).items():
        if prior.is_fixed or name not in fit.samples:
            continue
        samples = np.sort(fit.samples[name])
        below = np.searchsorted(samples, prior.quantile(levels)) / len(samples)
        if abs(below - levels).max() < _NEAR_THE_PRIOR:
            unmeasured.append(name)
            continue
        # A prior cannot be widened past the range in which the model holds.
        valid = KNOWN_PARAMETERS[name].valid if name in KNOWN_PARAMETERS else ()
        ends = [end for end in prior[:2] if end not in valid and _presses_on(end, samples)]
        if ends:
            where = " and ".join(f"{end:g}" for end in ends)
            message = f"The prior bounds {name}: its posterior is cut off at {where}."
            yield Doubt("prior bounds", [name], f"{message} Widen priors.{name}.")
    if unmeasured:
        message = (
            f"The posterior only fills the prior of {_listed(unmeasured)}: the data add little."
        )
        yield Doubt("fills prior", unmeasured, message)


def _presses_on(bound: float, samples: Array) -> bool:
    """Compare the count of sorted samples beside the bound with the most in any window as wide."""
    width = samples.std() / 3
    fullest = np.max(np.searchsorted(samples, samples + width) - np.arange(len(samples)))
    return bool(np.sum(abs(samples - bound) < width) > _HIGH_AT_A_BOUND * max(fullest, 1))


def _sparse_events(fit: Posterior) -> Iterator[Doubt]:
    passing = fit.diagnostics.get("event_guard_pass_fraction", 1)
    is_vetoed = fit.diagnostics.get("event_guard_bounds_posterior", False)
    if passing >= _GUARD_PASSES and not is_vetoed:
        return
    names = [hdf5.text(name) for name in fit.events.get("sparse_name", ())]
    counts = fit.events.get("sparse_effective_samples", ())
    named = [f"{name} ({count:.1f})" for name, count in zip(names, counts, strict=False)]
    message = f"In {1 - passing:.0%} of the posterior some event has too few effective samples"
    message += f", among them {_listed(named)}." if named else "."
    message += " The guard on events vetoes that part, and so bounds the fit." * bool(is_vetoed)
    yield Doubt("event samples", names, f"{message} Give those events more samples (pe.samples).")


def _failed_checks(fit: Posterior) -> Iterator[Doubt]:
    found = fit.diagnostics
    if found.get("injection_guard_bounds_posterior"):
        yield Doubt(
            "failed check",
            ["injection guard"],
            "The guard on the injections, and not the data alone, bounds the fit: it rejects "
            f"{1 - found['injection_guard_pass_fraction']:.0%} of the posterior. "
            "Raise injections.count.",
        )
    for test in model_tests(found):
        if not test.passed:
            yield Doubt("failed check", [test.test], test.message)
    for name, p_value in zip(COORDINATES, fit.predictive.get("p_value", ()), strict=False):
        if p_value <= FALSE_ALARM:
            yield Doubt(
                "failed check",
                [name],
                f"The fitted model does not predict the observed {name}: p = {p_value:.2g}, "
                f"where the limit is {FALSE_ALARM}. Try another model.",
            )
    for key, (limit, words, cure) in _LIMITS.items():
        if (value := np.max(found.get(key, 0))) > limit:
            yield Doubt("failed check", [key], f"{words} is {value:.3g}, above {limit}. {cure}")
    for source, setting in ("samples", "pe.samples"), ("injections", "injections.count"):
        shifts = dict(
            zip(ordered(fit.samples), found.get(f"shift_from_{source}", ()), strict=False)
        )
        if moved := [name for name, shift in shifts.items() if shift > _LARGEST_SHIFT]:
            yield Doubt(
                "failed check",
                moved,
                f"Another draw of the {source} would move {_listed(moved)} by up to "
                f"{max(shifts.values()):.2f} of the error, where the limit is {_LARGEST_SHIFT}. "
                f"Raise {setting}.",
            )


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
