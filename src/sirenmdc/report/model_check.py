"""The check of a fit's model, as numbers and in words. `fit` and the report ask here."""

from collections.abc import Mapping
from math import expm1
from typing import Any, NamedTuple

from sirenmdc.io import hdf5
from sirenmdc.io.model_check import FALSE_ALARMS, SHIFT_REDSHIFTS
from sirenmdc.report.densities import PIVOT

_WORDS = {  # for each kind of departure: what it is, its word if negative, and if positive
    "mass": ("there are {} mergers than fitted near m1 = {:.0f} solar masses", "fewer", "more"),
    "drift": ("the feature near m1 = {1:.0f} solar masses {0} with redshift", "falls", "rises"),
    "growth": ("the share near m1 = {1:.0f} solar masses {0} with redshift", "shrinks", "grows"),
    "rate": ("there are {} mergers than fitted near z = {:.1f}", "fewer", "more"),
}
_CURES = {"mass structure": "mass: spline", "mass evolution": "mass: evolving-spline"}


class ModelTest(NamedTuple):
    """One test of a fitted model against a flexible one, with its clearest departure."""

    test: str
    p_value: float
    limit: float
    passed: bool
    departure: str  # "mass", "drift", "growth" or "rate"
    place: float  # its source-frame primary mass, or its redshift
    significance: float  # signed, in units of its error
    hubble_shift: list[dict[str, float]]  # the change in ln H if all its departures were fitted

    @property
    def where(self) -> str:
        words, *signs = _WORDS[self.departure]
        found = words.format(signs[self.significance > 0], self.place)
        return f"{found} ({abs(self.significance):.1f} sigma)" if self.significance else "none"

    @property
    def mending(self) -> str:
        """How far H(1.5) would move, to first order."""
        pivot = next(one for one in self.hubble_shift if one["z"] == PIVOT)
        change = expm1(pivot["shift"])
        return f"{change:+.1%} +/- {(1 + change) * pivot['error']:.1%}"

    @property
    def message(self) -> str:
        return (
            f"The model fails the test of {self.test}: p = {self.p_value:.2g}, where the limit is "
            f"{self.limit:g}. Most clearly, {self.where}. Mending the model would move "
            f"H({PIVOT:g}) by about {self.mending}. "
            f"Try {_CURES.get(self.test, 'rate: spline')}, or more knots."
        )


def model_tests(diagnostics: Mapping[str, Any]) -> list[ModelTest]:
    """Return a fit's tests. There are none for an entry, or for a fit of release 0.3.0."""
    tests = []
    for row, p_value in enumerate(diagnostics.get("model_p_value", ())):
        name, limit = list(FALSE_ALARMS.items())[row]
        departure, place, significance, shifts, errors = (
            diagnostics[f"model_{key}"][row]
            for key in ("departure", "place", "significance", "hubble_shift", "hubble_shift_error")
        )
        hubble = [
            {"z": z, "shift": float(shift), "error": float(error)}
            for z, shift, error in zip(SHIFT_REDSHIFTS, shifts, errors, strict=True)
        ]
        found = hdf5.text(departure), float(place), float(significance), hubble
        tests.append(ModelTest(name, float(p_value), limit, bool(p_value > limit), *found))
    return tests


def model_check_line(tests: list[ModelTest]) -> str:
    if not tests:
        return "model check: not run"
    each = "; ".join(f"{one.test} p = {one.p_value:.2g}, limit {one.limit:g}" for one in tests)
    return f"model check: {'passed' if all(one.passed for one in tests) else 'FAILED'} ({each})"
