"""The cosmologies that other people's files name or spell out, computed by astropy."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM

PLANCK15 = Cosmology(FlatLCDM(67.74, 0.3089))
"""Planck's massive neutrino counts as matter here, which is right to 0.03% in distance to z = 3."""
PLANCK15_LAL = Cosmology(FlatLCDM(67.9, 0.3065))

NAMES = (
    "Planck13", "Planck15", "Planck15_LAL", "Planck18", "WMAP1", "WMAP3", "WMAP5", "WMAP7", "WMAP9",
)  # fmt: skip
_CLASSES = (
    "FlatLambdaCDM", "LambdaCDM", "FlatwCDM", "wCDM", "Flatw0waCDM", "w0waCDM", "Flatw0wzCDM",
    "w0wzCDM", "FlatwpwaCDM", "wpwaCDM",
)  # fmt: skip
_PARAMETERS = ("H0", "Om0", "Ode0", "w0", "wa", "wz", "wp", "zp", "Tcmb0", "Neff", "m_nu")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_REDSHIFTS = np.geomspace(1e-5, 1000, 400)


class StatedCosmology(NamedTuple):
    """One of `NAMES`, or one of astropy's classes with its parameters. It is checked when used."""

    name: str = "Planck15"  # bilby's default
    parameters: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def from_json(cls, given: Any) -> StatedCosmology:
        """Read bilby's JSON. Older versions keep the class's name beside the parameters."""
        if not isinstance(given, Mapping):
            return cls() if given is None else cls.from_text(str(given))
        kind = given.get("cosmology", given)
        name = kind.get("__name__", "unnamed") if isinstance(kind, Mapping) else kind
        values = ((k, _plain(given[k])) for k in _PARAMETERS if given.get(k) is not None)
        return cls(str(name), tuple(values))

    @classmethod
    def from_text(cls, text: str) -> StatedCosmology:
        """Read the name, or the printed form of an astropy cosmology, that the text starts with."""
        start = re.match(r"""[\s'"]*(?:\w+\.)*(\w*)(\()?""", text)
        name, is_call = start.groups() if start else ("", None)
        if not is_call:
            return cls() if name == "None" else cls(name)
        values = []
        for parameter in _PARAMETERS:
            if value := read_number(parameter, text):
                values.append((parameter, value[0] if len(value) == 1 else value))
        return cls(name, tuple(values))

    def log_volume_density(self, distance: Array) -> tuple[Array, Array]:
        """Return ln(dVc / d dL) up to a constant, and the redshift, at distances in Gpc."""
        log_density, log_z = _tabulated(self)(np.log(distance)).T
        return log_density, np.exp(log_z)


def read_number(name: str, call: str) -> tuple[float, ...]:
    """Return the number or the list given as `name=` in the text of a call, which is never run."""
    found = re.search(rf"\b{name}\s*=\s*(?:np\.float64\(|<Quantity )?(\[[^\]]*\]|{_NUMBER})", call)
    return tuple(map(float, re.findall(_NUMBER, found[1]))) if found else ()


def _plain(value: Any) -> float | tuple[float, ...]:
    """Unwrap the quantities and arrays of bilby's JSON."""
    while isinstance(value, Mapping):
        value = value["value"] if "value" in value else value["content"]
    return tuple(map(float, value)) if isinstance(value, list) else float(value)


@cache
def _tabulated(stated: StatedCosmology) -> Callable[[Array], Array]:
    """Interpolate ln(dVc / d dL) and ln z in ln dL, from dVc/d dL = (dVc/dz) / (d dL/dz)."""
    from scipy.interpolate import CubicSpline

    universe, log_z = _astropy(stated), np.log(_REDSHIFTS)
    log_distance = np.log(universe.luminosity_distance(_REDSHIFTS).to_value("Gpc"))
    log_slope = np.log(CubicSpline(log_z, log_distance)(log_z, 1)) + log_distance - log_z
    log_volume = np.log(
        4 * np.pi * universe.differential_comoving_volume(_REDSHIFTS).to_value("Gpc3/sr")
    )
    return CubicSpline(log_distance, np.column_stack([log_volume - log_slope, log_z]))


def _astropy(stated: StatedCosmology) -> Any:
    from astropy import cosmology

    name = {known.lower(): known for known in NAMES}.get(stated.name.lower())
    if name == "Planck15_LAL":
        return cosmology.FlatLambdaCDM(*PLANCK15_LAL.expansion)
    if name:
        return getattr(cosmology, name)
    if stated.name not in _CLASSES:
        raise UserError(
            f"its prior's cosmology, {stated.name!r}, is not one that astropy knows; "
            "give --prior with a cosmology, as in source-frame:planck15"
        )
    values = dict(stated.parameters)
    if stated.name.startswith("Flat"):
        values.pop("Ode0", None)  # It follows from the others.
    return getattr(cosmology, stated.name)(**values)
