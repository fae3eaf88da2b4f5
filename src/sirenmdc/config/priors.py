"""The forms that a prior takes in a config."""

from math import inf
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from sirenmdc.config.fields import (
    FORM,
    EmptyIfBlank,
    Range,
    Section,
)
from sirenmdc.config.models import check_within
from sirenmdc.models.marginal import Marginal
from sirenmdc.models.registry import STANDARD, Model


class Gaussian(Section):
    mean: float
    sigma: float = Field(gt=0)
    range: Range | None = None  # by default, that of the default prior


def _form(prior: Any) -> str | None:
    if isinstance(prior, bool) or prior is None:
        return None
    if isinstance(prior, dict | Gaussian):
        return f"{FORM}gaussian"
    return FORM + ("uniform" if isinstance(prior, list | tuple) else "fixed")


def marginals(priors: dict[str, Any], model: Model = STANDARD) -> dict[str, Marginal]:
    """Each of the model's hyperparameters' priors, in the order of its names."""
    result = {}
    for name, parameter in model.parameters.items():
        prior = priors.get(name, parameter.prior)
        if isinstance(prior, Gaussian):
            result[name] = Marginal(*(prior.range or parameter.prior), prior.mean, prior.sigma)
        else:
            result[name] = Marginal(*prior) if isinstance(prior, tuple) else Marginal(prior, prior)
        low, high, mean, sigma = result[name]
        check_within({name: (low, high)}, model.parameters)
        if sigma < inf and not low <= mean <= high:
            raise ValueError(
                f"the mean of {name}, {mean:g}, is outside {low:g} to {high:g}; give its range"
            )
    return result


def sampled(priors: dict[str, Marginal]) -> list[str]:
    """The free parameters but R0, which is integrated out."""
    return [name for name, prior in priors.items() if not prior.is_fixed and name != "R0"]


_Prior = Annotated[
    Annotated[float, Tag(f"{FORM}fixed")]
    | Annotated[Range, Tag(f"{FORM}uniform")]
    | Annotated[Gaussian, Tag(f"{FORM}gaussian")],
    Discriminator(
        _form,
        custom_error_type="prior",
        custom_error_message="write a number, [low, high], or {mean: M, sigma: S}",
    ),
]
Priors = Annotated[dict[str, _Prior], EmptyIfBlank]
