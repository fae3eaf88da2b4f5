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
    if isinstance(prior, list | tuple):
        return FORM + ("uniform" if len(prior) <= 2 else "list")
    return f"{FORM}fixed"


def marginals(priors: dict[str, Any], model: Model = STANDARD) -> dict[str, Marginal]:
    """Each of the model's hyperparameters' priors, in the order of its names."""
    result, priors = {}, _of_elements(priors, model)
    for name, parameter in model.parameters.items():
        prior = priors.get(name, parameter.prior)
        if isinstance(prior, list):
            raise ValueError(f"{name} is no vector; write a number, or [low, high]")
        if isinstance(prior, Gaussian):
            result[name] = Marginal(*(prior.range or parameter.span), prior.mean, prior.sigma)
        else:
            result[name] = Marginal(*prior) if isinstance(prior, tuple) else Marginal(prior, prior)
        # Om0 and R0 may come as near to 0 as makes no difference, and published priors start there.
        if result[name].low == 0 < parameter.valid[0] <= result[name].high / 500:
            result[name] = result[name]._replace(low=parameter.valid[0])
        low, high, mean, sigma = result[name]
        check_within({name: (low, high)}, model.parameters)
        if sigma < inf and not low <= mean <= high:
            raise ValueError(
                f"the mean of {name}, {mean:g}, is outside {low:g} to {high:g}; give its range"
            )
    return result | _idle_scales(result, model)


def _of_elements(priors: dict[str, Any], model: Model) -> dict[str, Any]:
    """Give each element its vector's prior, or its value from a list, unless it has its own."""
    found: dict[str, Any] = {}
    for name, vector in model.vectors.items():
        if isinstance(priors.get(name), list):
            found |= vector.spread(priors[name])
        elif name in priors:
            found |= dict.fromkeys(vector.elements, priors[name])
    return found | priors


def _idle_scales(priors: dict[str, Marginal], model: Model) -> dict[str, Marginal]:
    """Fix the scale of each vector whose smoothness prior has been replaced: it has no effect."""
    in_force, fixed = [one.name for one in model.smoothness(priors)], {}
    for name, vector in model.vectors.items():
        if vector.log_scale and name not in in_force:
            if Marginal(*vector.element.prior) in (priors[k] for k in vector.elements):
                raise ValueError(
                    f"one element cannot leave the smoothness prior of {name}; "
                    f"give {name} a prior for all its elements too"
                )
            middle = sum(priors[vector.scale_name][:2]) / 2
            fixed[vector.scale_name] = Marginal(middle, middle)
    return fixed


def sampled(priors: dict[str, Marginal]) -> list[str]:
    """The free parameters but R0, which is integrated out."""
    return [name for name, prior in priors.items() if not prior.is_fixed and name != "R0"]


_Prior = Annotated[
    Annotated[float, Tag(f"{FORM}fixed")]
    | Annotated[Range, Tag(f"{FORM}uniform")]
    | Annotated[list[float], Tag(f"{FORM}list")]
    | Annotated[Gaussian, Tag(f"{FORM}gaussian")],
    Discriminator(
        _form,
        custom_error_type="prior",
        custom_error_message="write a number, [low, high], or {mean: M, sigma: S}",
    ),
]
Priors = Annotated[dict[str, _Prior], EmptyIfBlank]
