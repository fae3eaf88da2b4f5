"""The priors of other people's posterior samples, as densities in our three coordinates."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange.containers import as_text
from sirenmdc.exchange.cosmologies import NAMES, StatedCosmology, read_number

_BY_OPTION = {
    "dl2": ("PowerLaw", 2.0),
    "flat": ("Uniform", 0.0),
    "source-frame": ("UniformSourceFrame", 0.0),
    "comoving-volume": ("UniformComovingVolume", 0.0),
}
ADVICE = (
    "give --prior source-frame (the LVK's from O4 on), dl2 (theirs up to O3), "
    "flat or comoving-volume"
)
_BY_VOLUME = ("UniformSourceFrame", "UniformComovingVolume")
_SAME_TO = 2e-3
"""Two priors are alike if their logs differ by a constant to within this."""


class Stated(NamedTuple):
    """One parameter's prior, by the name of bilby's class."""

    kind: str
    power: float = 0.0
    cosmology: StatedCosmology = StatedCosmology()

    def is_like(self, other: Stated) -> bool:
        """Compare two priors on the distance, however their cosmologies are written."""
        if self == other or self[:2] != other[:2] or self.kind not in _BY_VOLUME:
            return self[:2] == other[:2]
        first, second = (log_distance_prior(one, np.geomspace(0.01, 20)) for one in (self, other))
        return bool(np.ptp(first - second) < _SAME_TO)

    @classmethod
    def from_option(cls, option: str) -> Stated:
        kind, _, cosmology = option.strip().lower().partition(":")
        if kind not in _BY_OPTION or (cosmology and cosmology not in map(str.lower, NAMES)):
            raise UserError(
                f"--prior {option} is unknown; {ADVICE}, the first and the last perhaps with "
                f":{' or :'.join(NAMES)}"
            )
        return cls(*_BY_OPTION[kind], StatedCosmology(cosmology or "Planck15"))

    @classmethod
    def from_file(cls, prior: Any) -> Stated:
        """From bilby's JSON, or from the text of a Python call, which is matched and never run."""
        if isinstance(prior, Mapping):
            options = prior.get("kwargs", {})
            power = options.get("alpha", 0) if prior["__name__"] == "PowerLaw" else 0
            cosmology = StatedCosmology.from_json(options.get("cosmology"))
            return cls(prior["__name__"], float(power), cosmology)
        call = as_text(prior)
        kind = call.partition("(")[0].rpartition(".")[2].strip()
        power = (*read_number("alpha", call), np.nan)[0] if kind == "PowerLaw" else 0.0
        _, *after = re.split(r"\bcosmology\s*=", call, maxsplit=1)
        return cls(kind, power, *map(StatedCosmology.from_text, after))


def log_distance_prior(prior: Stated, distance: Array) -> Array:
    if prior.kind in ("PowerLaw", "Uniform", "LogUniform") and np.isfinite(prior.power):
        return _power(prior) * np.log(distance)
    if prior.kind not in _BY_VOLUME:
        raise UserError(
            f"its prior on the distance, {prior.kind!r}, is not one that we know; {ADVICE}"
        )
    log_density, z = prior.cosmology.log_volume_density(distance)
    return log_density - np.log1p(z) * (prior.kind == "UniformSourceFrame")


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


def are_alike(first: Mapping[str, Stated], second: Mapping[str, Stated]) -> bool:
    """Say whether two analyses have one prior on the masses and the distance, bounds aside."""
    masses = np.array([10.0, 30.0, 80.0, 80.0]), np.array([9.0, 10.0, 20.0, 70.0])
    one, other = (log_mass_prior(priors, *masses) for priors in (first, second))
    is_same_in_mass = one is not None and other is not None and np.ptp(one - other) < _SAME_TO
    return is_same_in_mass and first["luminosity_distance"].is_like(second["luminosity_distance"])


def _power(prior: Stated) -> float:
    powers = {"PowerLaw": prior.power, "Uniform": 0, "LogUniform": -1}
    powers |= {"UniformInComponentsChirpMass": 1, "UniformInComponentsMassRatio": -1.2}
    return powers.get(prior.kind, np.nan)
