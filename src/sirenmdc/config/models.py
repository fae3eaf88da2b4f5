"""Choosing a model, and checking settings against its parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from sirenmdc.arrays import float64
from sirenmdc.config.fields import from_config, respelt
from sirenmdc.models import settings
from sirenmdc.models.parameters import Parameter, check_value
from sirenmdc.models.registry import Model, shortest_name


def _written(parts: Any) -> Any:
    """Turn each part that is given as {name: spline, knots: 40} into `spline(knots=40)`."""
    parts = respelt(parts, Model._fields)
    for part, given in parts.items() if isinstance(parts, dict) else ():
        if isinstance(given, dict):
            options = {str(key).strip().lower(): value for key, value in given.items()}
            name = options.pop("name", None)
            if not (isinstance(name, str) and all(map(str.isidentifier, options))):
                raise ValueError(f"write {part} as a name, or as in {{name: spline, knots: 40}}")
            checked = {key: settings.checked(key, value) for key, value in options.items()}
            parts[part] = settings.join(name, checked)
    return parts


def _word(text: str) -> str:
    return text.lower().replace("_", "-").replace(" ", "-")


def _found(parts: dict[str, str], info: ValidationInfo) -> dict[str, str]:
    for part, written in parts.items():
        name, options = settings.split(written)
        place, _, attribute = name.rpartition(":")
        if not place:
            name = _word(attribute)
            options = {k: _word(v) if isinstance(v, str) else v for k, v in options.items()}
        elif place.endswith(".py"):
            name = f"{from_config(place, info)}:{attribute}"
        parts[part] = shortest_name(part, settings.join(name, options))
    if not (model := Model(**parts)).is_built_in:
        _try_out(model)
    return parts


Parts = Annotated[
    dict[str, str],
    BeforeValidator(_written),
    AfterValidator(_found),
]
"""The parts of a model that differ from some other's."""


@float64
def _try_out(model: Model) -> None:
    """A user's model must run under JAX and under NumPy, and be normalised."""
    import jax

    from sirenmdc.models.population import Population

    middle = np.mean([parameter.prior for parameter in model.parameters.values()], axis=1)
    try:
        jax.eval_shape(lambda row, x: Population.of(row, model).rate(x, x, x), middle, np.ones(3))
        population = Population.of(middle, model)
        mass = population.mass.at(0.0)
        knots = np.geomspace(mass.support[0], mass.support[2], 10_000)
        checks = {
            "the area of p(m1)": np.trapezoid(mass.primary(knots), knots),
            "the rate at z = 0": population.evolution(np.zeros(1))[0],
            "H(0) / H0": population.cosmology.expansion.hubble(np.zeros(1))[0] / middle[0],
        }
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ValueError(
            f"the model fails ({cause}); write it with sirenmdc.api.namespace, and without `if`"
        ) from error
    for name, value in checks.items():
        if not abs(value - 1) < 0.01:
            raise ValueError(f"{name} is {value:.3g} in this model; normalise it to 1")


@contextmanager
def under(key: str) -> Iterator[None]:
    """Name the setting that a mistake is in."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def respell(mapping: dict[str, Any], parameters: Mapping[str, Parameter]) -> None:
    """In place, since the names are known only once the config's models are."""
    vectors = [one.vector for one in parameters.values() if one.vector]
    spelt = respelt(mapping, [*parameters, *vectors])
    mapping.clear()
    mapping.update(spelt)


def check_within(mapping: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> None:
    for name, values in mapping.items():
        for value in np.atleast_1d(values):
            check_value(name, value, parameters[name])
