"""Every setting, with its default and its limits."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from sirenmdc.detector.network import NETWORKS, Network, site
from sirenmdc.detector.noise import NoiseCurve
from sirenmdc.io.files import sha256
from sirenmdc.models.parameters import NAMES, PARAMETERS, Bounds, check_value

MAX_SOURCES = 5_000_000


def _respelt(mapping: Any, known: Iterable[str]) -> Any:
    """The mapping with its keys in their proper letter case. An unknown key is refused."""
    if not isinstance(mapping, dict):
        return {} if mapping is None else mapping
    proper, result = {name.lower(): name for name in known}, {}
    for key, value in mapping.items():
        spelt = str(key).strip().lower()
        if spelt not in proper:
            nearest = proper[get_close_matches(spelt, proper, n=1, cutoff=0)[0]]
            raise ValueError(f"unknown key {key!r}; the nearest known one is {nearest!r}")
        if proper[spelt] in result:
            raise ValueError(f"{proper[spelt]!r} is given twice; remove one")
        result[proper[spelt]] = value
    return result


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError("write [low, high], with low below high")
    return pair


def _within_model(mapping: dict[str, Any]) -> dict[str, Any]:
    for name, values in mapping.items():
        for value in _as_list(values):
            check_value(name, value)
    return mapping


def _distinct(values: list[Any]) -> list[Any]:
    return sorted(set(values))


_Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Listed = BeforeValidator(_as_list)
_ByName = BeforeValidator(lambda mapping: _respelt(mapping, NAMES))
_WithinModel = AfterValidator(_within_model)
# Snakemake's YAML reader takes 5e7 for text.
Count = Annotated[int, BeforeValidator(lambda v: float(v) if isinstance(v, str) else v)]
Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Method = Annotated[Literal["mc"], _Lower]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, mapping: Any) -> Any:
        mapping = _respelt(mapping, cls.model_fields)
        for name, value in mapping.items() if isinstance(mapping, dict) else ():
            if isinstance(value, bool) and cls.model_fields[name].annotation is not bool:
                raise ValueError(f"{name} cannot be true or false")
        return mapping


class Custodian(_Section):
    public_key: Annotated[list[Path], _Listed, Field(max_length=100)] = []
    folder: Annotated[list[Path], _Listed] = []


class Fiducial(_Section):
    values: Annotated[dict[str, float], _ByName, _WithinModel] = {}
    H0: Range = (60.0, 80.0)
    Om0: Range = (0.2, 0.4)
    yearly_count: Range = (1.0e5, 1.6e5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _within_model({"H0": self.H0, "Om0": self.Om0})
        if self.yearly_count[0] < 0:
            raise ValueError("yearly_count must not be negative")
        return self


class Site(_Section):
    """Degrees. The arms' bisector is counted from east towards north."""

    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-360, le=360)
    bisector: float = Field(ge=-360, le=360)
    shape: Annotated[Literal["l", "triangle"], _Lower] = "l"
    noise: Path
    noise_type: Annotated[Literal["asd", "psd"], _Lower]

    @property
    def detectors(self) -> Network:
        curve = NoiseCurve(self.noise, self.noise_type)
        return site(self.latitude, self.longitude, self.bisector, curve, self.shape)

    def identity(self) -> dict[str, Any]:
        """The noise curve counts by its numbers, wherever its file lies. This checks it too."""
        numbers = b"".join(column.tobytes() for column in self.detectors[0].noise.table)
        return self.model_dump(mode="json") | {"noise": sha256(numbers)}


_Network = Annotated[
    Annotated[Literal["et-2l", "et-triangle", "et-2l-ce"], _Lower, Tag("")]
    | Annotated[list[Site], _Listed, Field(min_length=1, max_length=12), Tag("site")],
    Discriminator(lambda value: "site" if isinstance(value, list | dict) else ""),
]


class Snr(_Section):
    backend: Annotated[Literal["jax", "gwfast"], _Lower] = "jax"


class Pe(_Section):
    model: Annotated[Literal["calibrated", "fisher_at_truth"], _Lower] = "calibrated"
    sampler: Annotated[Literal["native", "emcee"], _Lower] = "native"
    samples: Count = Field(default=5000, ge=50, le=100_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sampler == "emcee" and self.model != "fisher_at_truth":
            raise ValueError("sampler: emcee is for model: fisher_at_truth; remove it")
        return self


class InjectionCampaign(_Section):
    count: Count = Field(default=50_000_000, ge=1000, le=2_000_000_000)


class Fit(_Section):
    sampler: Annotated[Literal["smc"], _Lower] = "smc"
    effective_samples: Count = Field(default=1000, ge=100, le=100_000)


class Audit(_Section):
    populations: Count = Field(default=25, ge=1, le=10_000)
    gwfast: bool = True
    plant: Annotated[Literal["distance", "injection-snr"] | None, _Lower] = None


class Calibration(_Section):
    challenges: Count = Field(default=100, ge=1, le=100_000)


class Config(_Section):
    observing_time_yr: float = Field(default=1.0, gt=0, le=30)
    network: _Network = "et-2l"
    snr_floor: float = Field(default=20.0, ge=8)
    snr_cuts: Annotated[list[float], _Listed, AfterValidator(_distinct)] = [60.0, 75.0]
    methods: Annotated[list[Method], _Listed, AfterValidator(_distinct)] = ["mc"]
    seed: int = Field(default=0, ge=0)
    blind: bool = True
    custodian: Custodian = Custodian()
    fiducial: Fiducial = Fiducial()
    snr: Snr = Snr()
    pe: Pe = Pe()
    injections: InjectionCampaign = InjectionCampaign()
    priors: Annotated[dict[str, Range], _ByName, _WithinModel] = {}
    fit: Fit = Fit()
    audit: Audit = Audit()
    calibration: Calibration = Calibration()

    @field_validator("snr_cuts", "methods")
    @classmethod
    def _not_empty(cls, values: list[Any]) -> list[Any]:
        if not 0 < len(values) <= 100:
            raise ValueError("give between 1 and 100 of them")
        return values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.snr_cuts[0] < self.snr_floor:
            raise ValueError(
                f"snr_cuts: {self.snr_cuts[0]:g} is below snr_floor, {self.snr_floor:g}; "
                "raise the cut"
            )
        if self.blind and self.fiducial.values:
            raise ValueError("fiducial.values would show the truth; remove it, or set blind: false")
        if not self.blind and (self.custodian.public_key or self.custodian.folder):
            raise ValueError("an open challenge has no custodian; remove it, or set blind: true")
        return self

    @property
    def bounds(self) -> Bounds:
        """Every parameter's uniform prior."""
        return {name: self.priors.get(name, PARAMETERS[name].prior) for name in NAMES}

    @property
    def detectors(self) -> Network:
        if isinstance(self.network, str):
            return NETWORKS[self.network]
        return tuple(detector for one in self.network for detector in one.detectors)

    def digest(self) -> str:
        return sha256(self.model_dump_json().encode())

    def response(self) -> dict[str, Any]:
        """The settings that the network's tables depend on."""
        network = (
            self.network
            if isinstance(self.network, str)
            else [one.identity() for one in self.network]
        )
        return {"network": network, "snr.backend": self.snr.backend, "pe.model": self.pe.model}

    def generation(self) -> dict[str, Any]:
        """The settings that the sealed data depend on, by dotted name, as JSON holds them."""
        plain = self.model_dump(mode="json")
        settings = {k: plain[k] for k in ("observing_time_yr", "snr_floor", "blind")}
        settings |= self.response()
        settings |= {f"fiducial.{name}": value for name, value in plain["fiducial"].items()}
        return settings if self.blind else settings | {"seed": self.seed}
