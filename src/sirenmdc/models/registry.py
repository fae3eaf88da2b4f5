"""Every model by name, and users' own by the file or module that they are in."""

import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.models import settings
from sirenmdc.models.broken_power_law import BrokenPowerLaw, BrokenTwoPeaks
from sirenmdc.models.component import Component
from sirenmdc.models.expansion import Expansion, FlatLCDM, FlatW0Wa, FlatWCDM
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.mass import Mass
from sirenmdc.models.mass_splines import EvolvingSpline, SplineMass
from sirenmdc.models.moving_peak import MovingPeak
from sirenmdc.models.parameters import NAME_OF_PARAMETER, PARAMETERS, Parameter, ordered
from sirenmdc.models.power_law_peak import PowerLawPeak
from sirenmdc.models.propagation import Propagation, Xi0N
from sirenmdc.models.rate import Madau, PowerLaw, Rate
from sirenmdc.models.redshift_splines import SplineExpansion, SplineRate
from sirenmdc.models.smoothness import Smoothness
from sirenmdc.models.two_peaks import TwoPeaks
from sirenmdc.models.vectors import Vector

BUILT_IN: dict[str, dict[str, type[Component]]] = {
    "cosmology": {"lcdm": FlatLCDM, "wcdm": FlatWCDM, "w0wa": FlatW0Wa, "spline": SplineExpansion},
    "propagation": {"gr": Propagation, "xi0-n": Xi0N},
    "mass": {
        "power-law-peak": PowerLawPeak,
        "two-peaks": TwoPeaks,
        "broken-power-law": BrokenPowerLaw,
        "moving-peak": MovingPeak,
        "broken-two-peaks": BrokenTwoPeaks,
        "spline": SplineMass,
        "evolving-spline": EvolvingSpline,
    },
    "rate": {"madau": Madau, "power-law": PowerLaw, "spline": SplineRate},
}
KNOWN_PARAMETERS = PARAMETERS | {
    name: parameter
    for part in BUILT_IN.values()
    for component in part.values()
    for name, parameter in component.scalars().items()
    if name not in PARAMETERS
}
"""The scalars of the built-in models, for their symbols, units and valid ranges."""
_ALWAYS_ALIKE = {"H0", "beta", "delta_m", "m_low", "m_high"}
_NOT_A_USERS = ("sirenmdc", "abc", "builtins")
_BASES = {"cosmology": Expansion, "propagation": Propagation, "mass": Mass, "rate": Rate}


class Model(NamedTuple):
    """Each part is a built-in name, `path/to/file.py:Class` or `package.module:Class`.

    Settings may follow it in brackets, as in `spline(knots=40)`. In Python a part may be the class
    itself.
    """

    cosmology: str = "lcdm"
    propagation: str = "gr"
    mass: str = "power-law-peak"
    rate: str = "madau"

    @classmethod
    def built_in(cls, parts: Mapping[str, Any]) -> Model | None:
        """For names from a file of data, which must never lead to an import."""
        try:
            for part, name in parts.items():
                if settings.split(str(name))[0] not in BUILT_IN.get(part, ()):
                    return None
            return cls(**{part: shortest_name(part, name) for part, name in parts.items()})
        except ValueError:
            return None

    @property
    def is_built_in(self) -> bool:
        return Model.built_in(self._asdict()) is not None

    @property
    def components(self) -> list[Any]:
        return list(map(component, self._fields, self, strict=True))

    @property
    def parameters(self) -> dict[str, Parameter]:
        """In the order of `ordered`."""
        return _parameters(self)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.parameters)

    @property
    def vectors(self) -> dict[str, Vector]:
        return {name: one for part in self.components for name, one in part.vectors().items()}

    def columns(self, vector: str) -> Array:
        """Where the elements of a vector lie in a row of hyperparameters."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places[name] for name in self.vectors[vector].elements])

    def smoothness(self, priors: Mapping[str, Marginal] | None = None) -> tuple[Smoothness, ...]:
        """The smoothness priors that are in force under the priors of a fit.

        A vector whose elements have any prior but their default box has that one instead.
        """
        return tuple(
            Smoothness(
                name,
                self.columns(name),
                self.names.index(one.scale_name),
                one.mean,
                one.root,
                one.mass_slopes,
            )
            for name, one in self.vectors.items()
            if one.log_scale
            and (not priors or all(priors[k] == Marginal(*one.element.prior) for k in one.elements))
        )

    def log_smoothness(self, rows: Array, priors: Mapping[str, Marginal] | None = None) -> Array:
        """ln of the density of the smooth vectors given their scales, for a row or for rows."""
        return sum(one.log_density(rows) for one in self.smoothness(priors))

    def unlike(self, other: Model) -> set[str]:
        """The parameters that must not be compared with those of the same name in another model.

        Where two parts differ and either has vectors, a name says little: a knot lies elsewhere,
        and `alpha` is no longer the slope. Only H0, the edges and the pairing keep their meaning.
        """
        pairs = zip(self.components, other.components, strict=True)
        differing = (a for a, b in pairs if a is not b and (a.vectors() or b.vectors()))
        return {name for one in differing for name in one.parameters()} - _ALWAYS_ALIKE

    def public(self) -> dict[str, str]:
        """As files record it: without anyone's folders, and with every setting spelt out."""
        return {
            part: settings.join(Path(settings.split(name)[0]).name, one.SETTINGS)
            for part, name, one in zip(self._fields, self, self.components, strict=True)
        }

    def hashes(self) -> list[str]:
        """Of the files that a user's own parts, and their own bases, are written in."""
        bases = (base for one in self.components for base in one.__mro__)
        own = (one for one in bases if one.__module__.split(".")[0] not in _NOT_A_USERS)
        paths = dict.fromkeys(Path(inspect.getfile(one)) for one in own)
        return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]


STANDARD = Model()


@cache
def component(part: str, name: Any) -> type[Component]:
    """A user's own is imported, so `name` must be the user's, and never from a file of data."""
    if name in BUILT_IN[part]:
        return BUILT_IN[part][name]
    if isinstance(name, str) and (written := settings.split(name))[0] != name:
        return settings.configured(component(part, written[0]), written[1])
    found: Any = name if isinstance(name, type) else _load(part, name)
    base = _BASES[part]
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{name} must be a subclass of sirenmdc.api.{base.__name__}")
    for method in getattr(found, "__abstractmethods__", ()):
        raise ValueError(f"{name} lacks {method}; define it")
    return cast(type[Component], found)


def shortest_name(part: str, name: str) -> str:
    """The one way to write a part: with just those of its settings that are not the defaults."""
    bare = settings.split(name)[0]
    chosen, defaults = component(part, name), component(part, bare).SETTINGS
    chosen.vectors()  # This checks the settings.
    return settings.join(bare, {k: v for k, v in chosen.SETTINGS.items() if v != defaults[k]})


def _load(part: str, name: str) -> Any:
    place, _, attribute = name.rpartition(":")
    if not place:
        choices = ", ".join(BUILT_IN[part])
        raise ValueError(f"{name!r} is unknown; choose from {choices}, or write FILE.py:Class")
    try:
        return getattr(_module(place), attribute)
    except Exception as error:
        raise ValueError(f"cannot load {name} ({type(error).__name__}: {error})") from error


@cache
def _module(place: str) -> ModuleType:
    if not place.endswith(".py"):
        return importlib.import_module(place)
    spec = importlib.util.spec_from_file_location(f"sirenmdc_model:{place}", place)
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _parameters(model: Model) -> dict[str, Parameter]:
    found = {"R0": PARAMETERS["R0"]}
    taken = {"r0", *map(str.lower, model.vectors)}
    for one in model.components:
        for name, parameter in one.parameters().items():
            if name.lower() in taken or not re.fullmatch(NAME_OF_PARAMETER, name):
                raise ValueError(f"{one.__name__}.{name} is taken, or no plain name; rename it")
            found[name] = parameter
            taken.add(name.lower())
    return {name: found[name] for name in ordered(found)}
