"""The settings of a fit: the sampler's options, and named variants of them and of the priors."""

import re
from importlib.util import find_spec
from math import inf
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from sirenmdc.choices import LATENT_SAMPLERS, NAME_PATTERN, Method, Sampler
from sirenmdc.config.fields import (
    Count,
    Cuts,
    Lower,
    Methods,
    Section,
    respelt,
)
from sirenmdc.config.models import Parts, respell
from sirenmdc.config.priors import Priors, marginals, sampled
from sirenmdc.errors import UserError
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.registry import STANDARD, Model

FIXED_OM0 = "fixed-Om0"
"""The variant that `fixed_Om0` makes."""
_OF_MODEL = ("model", "sources")
"""Left out for the standard model, so that its finished fits stay up to date."""


def _not_of_latent(sampler: str) -> str:
    if sampler in LATENT_SAMPLERS:
        raise ValueError(f"this is the sampler of mc and kde; write latent_sampler: {sampler}")
    return sampler


class Fit(Section):
    sampler: Annotated[Sampler, Lower, AfterValidator(_not_of_latent)] = Field(
        default=Sampler.AUTO, validate_default=True
    )
    latent_sampler: Annotated[Literal["gibbs", "nuts"], Lower] = "gibbs"
    effective_samples: Count = Field(default=1000, ge=100, le=100_000)
    compress: bool = True
    event_guard: bool = False
    lensing: bool = True
    model: Parts = {}


def _changes_to_fit(options: Any, info: ValidationInfo) -> dict[str, Any]:
    checked = Fit.model_validate(respelt(options, Fit.model_fields), context=info.context)
    return checked.model_dump(exclude_unset=True)


class Variant(Section):
    """What is not given is the challenge's own."""

    priors: Priors = {}
    fit: Annotated[dict[str, Any], BeforeValidator(_changes_to_fit)] = {}
    methods: Methods | None = None
    snr_cuts: Cuts | None = None


def _check_names(variants: Any) -> Any:
    names = list(variants) if isinstance(variants, dict) else []
    for name in map(str, names):
        if name.lower() == FIXED_OM0.lower():
            raise ValueError(f"{name!r} is the variant that fixed_Om0 makes; choose another name")
        if not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"{name!r} names a folder; use up to 40 letters, digits, - and _")
    if len({str(name).lower() for name in names}) < len(names):
        raise ValueError("two names differ only in letter case; rename one")
    return {str(name): variants[name] for name in names} if names else variants or {}


Variants = Annotated[dict[str, Variant], BeforeValidator(_check_names), Field(max_length=100)]


class FitName(NamedTuple):
    snr_cut: float
    method: str
    variant: str | None

    @property
    def path(self) -> str:
        name = "-".join(filter(None, [self.method, self.variant]))
        return f"fits/snr{self.snr_cut:.12g}/{name}/posterior.h5"


class FitSettings(NamedTuple):
    """All that one fit depends on, besides its data."""

    method: str
    priors: dict[str, Marginal]
    sampler: str
    effective_samples: int
    compress: bool
    event_guard: bool
    seed: int
    model: Model = STANDARD
    lensing: bool = True  # whether to allow for it, if the events are lensed

    @classmethod
    def of(cls, method: str, priors: dict[str, Marginal], options: Fit, seed: int) -> FitSettings:
        plain = options.model_dump(exclude={"model", "latent_sampler"})
        settings = cls(str(method), priors, **plain, seed=seed, model=Model(**options.model))
        if method == Method.LATENT:
            return settings._replace(sampler=options.latent_sampler, event_guard=False)
        return settings

    @classmethod
    def given(
        cls, method: str, model: Model, priors: dict[str, Any], options: dict[str, Any], seed: int
    ) -> FitSettings:
        """From what a config would have under `priors` and `fit`, without one."""
        try:
            checked = Variant.model_validate({"priors": priors, "fit": options})
            respell(checked.priors, model.parameters)
            settings = cls.of(method, marginals(checked.priors, model), Fit(**checked.fit), seed)
        except ValueError as error:
            raise UserError(f"the fit's settings: {error}") from None
        if "model" in checked.fit or not sampled(settings.priors):
            raise UserError(
                "give the model to the likelihood, and leave a parameter free besides R0"
            )
        settings.check_installed()
        return settings._replace(model=model)

    @staticmethod
    def prior_of_rate(prior: Any) -> Marginal:
        """From what a config would have under `priors.R0`, or None for the default."""
        priors = {} if prior is None else {"R0": prior}
        return FitSettings.given(Method.MC, STANDARD, priors, {}, 0).priors["R0"]

    def with_sampler(self, sampler: str) -> FitSettings:
        if (sampler in LATENT_SAMPLERS) != (self.method == Method.LATENT):
            raise UserError(
                f"{self.method} cannot be sampled by {sampler}: latent takes gibbs or nuts, "
                "and the others take auto, hmc, smc, emcee or pocomc"
            )
        settings = self._replace(sampler=sampler)
        settings.check_installed()
        return settings

    def check_installed(self) -> None:
        if self.sampler == Sampler.POCOMC and not find_spec("pocomc"):
            raise UserError(
                "the pocomc sampler needs an extra; install sirenmdc[pocomc] "
                "(in a checkout, `uv sync --extra pocomc`), or choose smc"
            )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> FitSettings:
        """With mc and the default sampler, which need no extra."""
        forms = {
            name: {"range": prior[:2], "mean": prior[2], "sigma": prior[3]}
            if prior[2:]
            else prior[0]
            if prior[0] == prior[1]
            else prior
            for name, prior in plain["priors"].items()
        }
        if not (model := Model.built_in(plain.get("model", {}))):
            raise UserError(
                "the fits are of the team's own model, which is never loaded from a file"
            )
        options = {
            "effective_samples": plain["effective_samples"],
            "lensing": "lensing" not in plain,
        }
        return cls.given(Method.MC, model, forms, options, int(plain["seed"]))

    def plain(self) -> dict[str, Any]:
        """As JSON holds them. A prior is [low, high], and then a Gaussian's mean and sigma."""
        priors = {k: list(v if v.sigma < inf else v[:2]) for k, v in self.priors.items()}
        sources = self.model.hashes()
        plain = self._asdict() | {
            "priors": priors,
            "model": self.model.public(),
            "sources": sources,
        }
        if self.lensing:
            del plain["lensing"]
        return {k: v for k, v in plain.items() if self.model != STANDARD or k not in _OF_MODEL}
