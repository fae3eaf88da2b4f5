"""Every setting, with its default and its limits."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sirenmdc.choices import MAX_LENSING_SCALE, Backend, Method
from sirenmdc.config.custodian import Custodian
from sirenmdc.config.fields import Count, Cuts, Lower, Methods, Section
from sirenmdc.config.fits import FIXED_OM0, Fit, FitName, FitSettings, Variant, Variants
from sirenmdc.config.models import respell, under
from sirenmdc.config.network import DutyCycle, NamedSite, NetworkSetting, Site
from sirenmdc.config.priors import Priors, marginals, sampled
from sirenmdc.config.universe import Fiducial
from sirenmdc.detector import downtime
from sirenmdc.detector.network import Network
from sirenmdc.errors import UserError
from sirenmdc.io.files import sha256
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.parameters import Bounds
from sirenmdc.models.registry import Model

MAX_SOURCES = 5_000_000
MAX_YEARS, LOWEST_SNR = 30, 8
UNRECORDED_DEFAULTS = {"duty_cycle": 1, "lensing": False}
"""`Config.generation` leaves these settings out where they have no effect."""


class Snr(Section):
    backend: Annotated[Backend, Lower] = Field(default=Backend.JAX, validate_default=True)


class Pe(Section):
    model: Annotated[Literal["calibrated", "fisher_at_truth", "strain"], Lower] = "calibrated"
    sampler: Annotated[Literal["native", "emcee"], Lower] = "native"
    samples: Count = Field(
        default_factory=lambda pe: 500 if pe.get("model") == "strain" else 5000, ge=50, le=100_000
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sampler == "emcee" and self.model != "fisher_at_truth":
            raise ValueError("sampler: emcee is for model: fisher_at_truth; remove it")
        return self


class InjectionCampaign(Section):
    count: Count = Field(default=50_000_000, ge=1000, le=2_000_000_000)


class Audit(Section):
    populations: Count = Field(default=25, ge=1, le=10_000)
    gwfast: bool = True
    plant: Annotated[Literal["distance", "injection-snr", "sky-mode"] | None, Lower] = None


class Calibration(Section):
    challenges: Count = Field(default=100, ge=1, le=100_000)


class Config(Section):
    observing_time_yr: float = Field(default=1.0, gt=0, le=MAX_YEARS)
    network: NetworkSetting = "et-2l"
    duty_cycle: DutyCycle = 1.0
    lensing: bool = False
    lensing_scale: float = Field(default=1.0, gt=0, le=MAX_LENSING_SCALE)
    snr_floor: float = Field(default=20.0, ge=LOWEST_SNR)
    snr_cuts: Cuts = [60.0, 75.0]
    methods: Methods = Field(default=list(Method), validate_default=True)
    seed: int = Field(default=0, ge=0)
    blind: bool = True
    custodian: Custodian = Custodian()
    fiducial: Fiducial = Fiducial()
    snr: Snr = Snr()
    pe: Pe = Pe()
    injections: InjectionCampaign = InjectionCampaign()
    priors: Priors = {}
    fit: Fit = Fit()
    variants: Variants = {}
    fixed_Om0: float | None = Field(default=0.3, ge=0.001, le=1)
    memory_gb: float = Field(default=8.0, ge=1)
    audit: Audit = Audit()
    calibration: Calibration = Calibration()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.snr_cuts[0] < self.snr_floor:
            raise ValueError(
                f"snr_cuts: {self.snr_cuts[0]:g} is below snr_floor, {self.snr_floor:g}; "
                "raise the cut"
            )
        if self.blind and self.fiducial.values:
            raise ValueError("fiducial.values would show the truth; remove it, or set blind: false")
        if not self.blind and any(dict(self.custodian).values()):
            raise ValueError("an open challenge has no custodian; remove it, or set blind: true")
        if self.audit.plant == "sky-mode" and self.pe.model != "strain":
            raise ValueError("audit.plant: sky-mode needs samples of the sky; set pe.model: strain")
        for name, variant in self.variants.items():
            for cut in set(variant.snr_cuts or []) - set(self.snr_cuts):
                raise ValueError(f"variants.{name}: the cut {cut:g} is not in snr_cuts; add it")
        if self.duty_cycles and len(self.duty_cycles) > downtime.MAX_INTERFEROMETERS:
            raise ValueError(
                f"duty_cycle: a network with downtime may have {downtime.MAX_INTERFEROMETERS} "
                f"interferometers, and this has {len(self.duty_cycles)}; remove its weakest sites"
            )
        if self.lensing_scale != 1 and not self.lensing:
            raise ValueError("lensing_scale has no effect; remove it, or set lensing: true")
        self._check_priors()
        return self

    def _check_priors(self) -> None:
        variants = {"priors": Variant()} | {
            f"variants.{k}.priors": v for k, v in self.variants.items()
        }
        models = {key: Model(**self._options(variant).model) for key, variant in variants.items()}
        with under("priors"):
            respell(self.priors, {k: v for m in models.values() for k, v in m.parameters.items()})
        for key, variant in variants.items():
            with under(key):
                respell(variant.priors, models[key].parameters)
                if not sampled(marginals(self.priors | variant.priors, models[key])):
                    raise ValueError("leave at least one parameter free, besides R0")

    def _options(self, variant: Variant) -> Fit:
        """Each part of the fitted model is the simulated one, unless a fit's settings name it."""
        model = self.fiducial.model | self.fit.model | variant.fit.get("model", {})
        return self.fit.model_copy(update=variant.fit | {"model": model})

    @property
    def main_priors(self) -> dict[str, Marginal]:
        return self.of_fit(Method.MC).priors

    @property
    def bounds(self) -> Bounds:
        """Where the truth may lie: in each prior's range, or the default one if it is fixed."""
        ranges = {name: prior[:2] for name, prior in self.main_priors.items() if not prior.is_fixed}
        return {
            name: ranges.get(name, parameter.span) if name in self.main_priors else parameter.valid
            for name, parameter in self.fiducial.simulated.parameters.items()
        }

    @property
    def fits(self) -> list[FitName]:
        return [
            FitName(cut, method, name)
            for name, variant in [(None, Variant()), *self._all_variants.items()]
            for cut in variant.snr_cuts or self.snr_cuts
            for method in variant.methods or self.methods
        ]

    @property
    def _all_variants(self) -> dict[str, Variant]:
        """With the one behind the report's last two figures, unless there is nothing to compare."""
        free = sampled(self.main_priors)
        if self.fixed_Om0 is None or "Om0" not in free or len(free) == 1:
            return self.variants
        fixed = Variant(
            priors={"Om0": self.fixed_Om0}, methods=[Method.MC], snr_cuts=self.snr_cuts[-1:]
        )
        return self.variants | {FIXED_OM0: fixed}

    def of_fit(self, method: str, variant: str | None = None) -> FitSettings:
        if variant is not None and variant not in self._all_variants:
            known = ", ".join(self._all_variants) or "none"
            raise UserError(f"there is no variant {variant!r}; the config has {known}")
        changes = self._all_variants[variant] if variant else Variant()
        options = self._options(changes)
        priors = marginals(self.priors | changes.priors, Model(**options.model))
        return FitSettings.of(method, priors, options, self.seed)

    @property
    def sites(self) -> list[NamedSite | Site]:
        return [NamedSite(name=self.network)] if isinstance(self.network, str) else self.network

    @property
    def detectors(self) -> Network:
        return tuple(detector for one in self.sites for detector in one.detectors)

    @property
    def duty_cycles(self) -> list[float] | None:
        """Each interferometer's, or None if all are always up."""
        shares = [one.duty_cycle or self.duty_cycle for one in self.sites for _ in one.detectors]
        return shares if min(shares) < 1 else None

    @property
    def applied_lensing_scale(self) -> float:
        """The scale of the lensing that sources undergo, which is 0 if there is none."""
        return self.lensing_scale * self.lensing

    def digest(self) -> str:
        return sha256(self.model_dump_json().encode())

    def observatory(self) -> dict[str, Any]:
        """The settings that events and their injections must share."""
        sites = [one.identity() for one in self.sites]
        network = sites[0] if len(sites) == 1 and isinstance(sites[0], str) else sites
        return {"network": network} | ({"duty_cycle": self.duty_cycles} if self.duty_cycles else {})

    def response(self) -> dict[str, Any]:
        """The settings that the network's tables depend on."""
        network = self.observatory()["network"]
        settings = {"network": network, "snr.backend": self.snr.backend, "pe.model": self.pe.model}
        return settings | ({"downtime": True} if self.duty_cycles else {})

    def catalog(self) -> dict[str, Any]:
        """The settings that posterior samples depend on."""
        return {"samples": self.pe.samples, "sampler": self.pe.sampler, "seed": self.seed}

    def generation(self) -> dict[str, Any]:
        """The settings that the sealed data depend on, by dotted name, as JSON holds them."""
        plain = self.model_dump(mode="json")
        settings = {k: plain[k] for k in ("observing_time_yr", "snr_floor", "blind")}
        settings |= self.observatory() | {
            "snr.backend": self.snr.backend,
            "pe.model": self.pe.model,
        }
        settings |= {"lensing": True, "lensing_scale": self.lensing_scale} if self.lensing else {}
        settings |= {f"fiducial.{name}": value for name, value in self.fiducial.public().items()}
        return settings if self.blind else settings | {"seed": self.seed}
