"""The sites of a network: named ones, and a user's own."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from sirenmdc.config.fields import FORM, Listed, Lower, Section
from sirenmdc.detector.network import NETWORKS, Network, site
from sirenmdc.detector.noise import NoiseCurve
from sirenmdc.io.files import sha256

DutyCycle = Annotated[float, Field(gt=0, le=1)]
_Name = Annotated[Literal[*NETWORKS], Lower]  # type: ignore[valid-type]


class NamedSite(Section):
    """A site, or a group of sites, that `NETWORKS` has."""

    name: _Name
    duty_cycle: DutyCycle | None = None  # of each of its interferometers; by default the network's

    @property
    def detectors(self) -> Network:
        return NETWORKS[self.name]

    def identity(self) -> str:
        return self.name


class Site(Section):
    """Degrees. The arms' bisector is counted from east towards north."""

    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-360, le=360)
    bisector: float = Field(ge=-360, le=360)
    shape: Annotated[Literal["l", "triangle"], Lower] = "l"
    noise: Path
    noise_type: Annotated[Literal["asd", "psd"], Lower]
    column: int | None = Field(default=None, ge=2, le=100)  # The frequency's column is the first.
    duty_cycle: DutyCycle | None = None

    @property
    def detectors(self) -> Network:
        curve = NoiseCurve(self.noise, self.noise_type, self.column)
        return site(self.latitude, self.longitude, self.bisector, curve, self.shape)

    def identity(self) -> dict[str, Any]:
        """The noise curve counts by its numbers, wherever its file lies. This checks it too."""
        numbers = b"".join(column.tobytes() for column in self.detectors[0].noise.table)
        plain = self.model_dump(mode="json", exclude={"column", "duty_cycle"})
        return plain | {"noise": sha256(numbers)}


def _split_names(value: Any) -> Any:
    """Read `et-triangle+ce-40km` as the list of those names."""
    names = re.split(r"\s*[+,]\s*", value.strip()) if isinstance(value, str) else []
    return names if len(names) > 1 else value


def _form_of_site(value: Any) -> str:
    has_name = isinstance(value, dict) and "name" in map(str.lower, map(str, value))
    return FORM + ("named" if has_name or isinstance(value, NamedSite) else "own")


def _each_once(sites: list[NamedSite | Site]) -> list[NamedSite | Site]:
    seen: dict[Any, str] = {}
    for one in (one for one in sites if isinstance(one, NamedSite)):
        for earlier in filter(None, map(seen.get, one.detectors)):
            raise ValueError(f"{earlier} and {one.name} have a site in common; give it once")
        seen |= dict.fromkeys(one.detectors, one.name)
    return sites


_AnySite = Annotated[
    Annotated[NamedSite, Tag(f"{FORM}named")] | Annotated[Site, Tag(f"{FORM}own")],
    Discriminator(_form_of_site),
    BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value),
]
_Sites = Annotated[
    list[_AnySite], Listed, Field(min_length=1, max_length=12), AfterValidator(_each_once)
]
NetworkSetting = Annotated[
    Annotated[_Name, Tag(f"{FORM}name")] | Annotated[_Sites, Tag(f"{FORM}sites")],
    Discriminator(lambda value: FORM + ("sites" if isinstance(value, list | dict) else "name")),
    BeforeValidator(_split_names),
]
