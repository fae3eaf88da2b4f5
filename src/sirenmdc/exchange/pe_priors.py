"""The priors of other people's posterior samples, as densities in our three coordinates."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange.containers import as_text
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM

COSMOLOGIES = {
    "planck15": Cosmology(FlatLCDM(67.74, 0.3089)),
    "planck15_lal": Cosmology(FlatLCDM(67.9, 0.3065)),
    "planck18": Cosmology(FlatLCDM(67.66, 0.3111)),
}
"""Planck's massive neutrino counts as matter here, which is right to 0.03% in distance to z = 3."""
_NEUTRINO = 0.0014
_NUMBER = r"\s*=\s*(?:np\.float64\(|<Quantity )?([-+]?[\d.]+(?:[eE][-+]?\d+)?)"
_BY_OPTION = {
    "dl2": ("PowerLaw", 2.0),
    "flat": ("Uniform", 0.0),
    "source-frame": ("UniformSourceFrame", 0.0),
    "comoving-volume": ("UniformComovingVolume", 0.0),
}
ADVICE = "give --prior dl2, flat, source-frame or comoving-volume"


class Stated(NamedTuple):
    """One parameter's prior, by the name of bilby's class."""

    kind: str
    power: float = 0.0
    cosmology: Cosmology | None = COSMOLOGIES["planck15"]  # None if it is not one that we know

    def is_like(self, other: "Stated") -> bool:
        first, second = (one.cosmology and tuple(one.cosmology.expansion) for one in (self, other))
        return self[:2] == other[:2] and first == second

    @classmethod
    def from_option(cls, option: str) -> "Stated":
        kind, _, cosmology = option.strip().lower().partition(":")
        if kind not in _BY_OPTION or (cosmology or "planck15") not in COSMOLOGIES:
            raise UserError(
                f"--prior {option} is unknown; {ADVICE}, the last two perhaps with "
                f":{' or :'.join(COSMOLOGIES)}"
            )
        return cls(*_BY_OPTION[kind], COSMOLOGIES[cosmology or "planck15"])

    @classmethod
    def from_file(cls, prior: Any) -> "Stated":
        """From bilby's JSON, or from the text of a Python call, which is matched and never run."""
        if isinstance(prior, Mapping):
            options = prior.get("kwargs", {})
            power = options.get("alpha", 0) if prior["__name__"] == "PowerLaw" else 0
            return cls(prior["__name__"], float(power), _cosmology(options.get("cosmology")))
        call = as_text(prior)
        kind = call.partition("(")[0].rpartition(".")[2].strip()
        power = _numbers(call).get("alpha", np.nan) if kind == "PowerLaw" else 0.0
        named = re.search(r"""cosmology=['"](\w+)['"]""", call)
        spelt = _numbers(call) | {"m_nu": 0.06 * bool(re.search(r"m_nu=[^\]]*0\.06", call))}
        return cls(kind, power, _cosmology(named[1] if named else spelt if "H0" in spelt else None))


def _numbers(call: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(rf"\b(alpha|H0|Om0){_NUMBER}", call)}


def _cosmology(given: Any) -> Cosmology | None:
    if not isinstance(given, Mapping):
        return COSMOLOGIES.get(str(given or "planck15").lower())
    H0, Om0 = (v["value"] if isinstance(v := given[k], Mapping) else v for k in ("H0", "Om0"))
    return Cosmology(
        FlatLCDM(float(H0), float(Om0) + _NEUTRINO * ("0.06" in str(given.get("m_nu"))))
    )


def log_distance_prior(prior: Stated, distance: Array) -> Array:
    if prior.kind in ("PowerLaw", "Uniform", "LogUniform") and np.isfinite(prior.power):
        return _power(prior) * np.log(distance)
    if prior.kind not in ("UniformSourceFrame", "UniformComovingVolume") or not prior.cosmology:
        raise UserError(
            f"its prior on the distance, {prior.kind!r}, is not one that we know; {ADVICE}"
        )
    z = prior.cosmology.redshift(distance)
    density = prior.cosmology.volume_element(z, distance) / prior.cosmology.distance_slope(
        z, distance
    )
    return np.log(density) - np.log1p(z) * (prior.kind == "UniformSourceFrame")


def log_mass_prior(priors: Mapping[str, Stated], mass_1: Array, mass_2: Array) -> Array | None:
    """None if the priors name no masses at all."""
    drawn = {k: v for k, v in priors.items() if "mass" in k and v.kind != "Constraint"}
    q, chirp_mass = mass_2 / mass_1, (mass_1 * mass_2) ** 0.6 / (mass_1 + mass_2) ** 0.2
    total = mass_1 + mass_2
    values = {"mass_1": mass_1, "mass_2": mass_2, "mass_ratio": q}
    values |= {"chirp_mass": chirp_mass, "total_mass": total}
    jacobians = {
        ("mass_1", "mass_2"): 1,
        ("mass_1", "mass_ratio"): 1 / mass_1,
        ("chirp_mass", "mass_ratio"): chirp_mass / mass_1**2,
        ("mass_ratio", "total_mass"): total / mass_1**2,
    }
    if not drawn:
        return None
    powers = {name: _power(prior) for name, prior in drawn.items()}
    if (pair := tuple(sorted(drawn))) not in jacobians or np.isnan(list(powers.values())).any():
        stated = " and ".join(f"{prior.kind!r} in {name}" for name, prior in drawn.items())
        raise UserError(
            f"its prior on the masses, {stated}, is not one that we know; "
            "give a table of its samples with a column `prior`"
        )
    result = np.log(jacobians[pair]) + sum(powers[k] * np.log(values[k]) for k in pair)
    is_in_components = "mass_ratio" in drawn and "InComponents" in drawn["mass_ratio"].kind
    return result + 0.4 * np.log1p(q) * is_in_components


def _power(prior: Stated) -> float:
    powers = {"PowerLaw": prior.power, "Uniform": 0, "LogUniform": -1}
    powers |= {"UniformInComponentsChirpMass": 1, "UniformInComponentsMassRatio": -1.2}
    return powers.get(prior.kind, np.nan)
