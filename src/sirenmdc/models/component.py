"""What the parts of a population have in common: their fields are hyperparameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.parameters import PARAMETERS, Parameter
from sirenmdc.models.vectors import MAX_SIZE, Vector

Range = tuple[float, float]
_DEVIATIONS = 6.0
"""A smooth vector's elements may lie this many deviations from their mean, at the largest scale."""
_SCALE_MARGINS = 5.0, 0.7
"""How far below and above its default prior a config may take the logarithm of a scale."""


def parameter(
    prior: Range,
    *,
    valid: Range | None = None,
    drawn: Range | None = None,
    neutral: float | None = None,
    symbol: str = "",
    unit: str = "",
) -> Any:
    """Declare a hyperparameter beyond the standard fourteen. Both ranges default to the prior."""
    return field(metadata={"is": _described(prior, valid, drawn, neutral, symbol, unit)})


def with_ranges(known: Parameter, prior: Range, *, drawn: Range) -> Any:
    """Declare a hyperparameter that other models have too, with this model's prior and draw."""
    return field(metadata={"is": known._replace(prior=prior, drawn=drawn)})


def vector(
    size: int | Callable[[Any], int],
    prior: Range,
    *,
    valid: Range | None = None,
    drawn: Range | None = None,
    symbol: str = "",
    unit: str = "",
) -> Any:
    """Declare a vector of independent hyperparameters, with one prior for all.

    `size` may be a function of the class, for a vector whose length follows from its `SETTINGS`.
    The other arguments are those of `parameter`.
    """
    element = _described(prior, valid, drawn, None, symbol, unit)

    def build(name: str, owner: type) -> Vector:
        return Vector(name, _checked_size(name, size(owner) if callable(size) else size), element)

    return field(metadata={"vector": build})


def smooth_vector(
    covariance: Array | Callable[[Any], Array],
    log_scale: Range,
    *,
    drawn: Range | None = None,
    mean: Array = 0.0,
    mass_slopes: Array | Callable[[Any], Array] = None,
    symbol: str = "",
) -> Any:
    """Declare a vector with the Gaussian prior N(mean, scale^2 covariance), and its scale.

    The logarithm of the scale is a hyperparameter too. Its prior is uniform in `log_scale`, and its
    secret draw in `drawn`. `covariance` is a matrix, such as `Spline.covariance` gives, or a
    function of the class that returns one. So is `mass_slopes`, which is `Spline.slopes()` if the
    vector is of a spline in ln m. It changes no posterior, and lets chains mix faster.
    """
    valid = log_scale[0] - _SCALE_MARGINS[0], log_scale[1] + _SCALE_MARGINS[1]
    scale = _described(log_scale, valid, drawn, None, symbol and rf"\ln s_{{{symbol}}}", "")

    def build(name: str, owner: type) -> Vector:
        matrix = np.atleast_2d(covariance(owner) if callable(covariance) else covariance)
        size = _checked_size(name, len(matrix))
        try:
            root = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(f"the covariance of {name} must be positive definite") from None
        reach = np.max(np.abs(mean)) + _DEVIATIONS * np.exp(valid[1]) * matrix.max() ** 0.5
        bound = float(np.ceil(reach))
        element = _described((-bound, bound), None, None, None, symbol, "")
        slopes = mass_slopes(owner) if callable(mass_slopes) else mass_slopes
        if slopes is not None and np.shape(slopes) != matrix.shape:
            raise ValueError(f"the mass_slopes of {name} must have the shape of its covariance")
        return Vector(name, size, element, scale, mean + np.zeros(size), root, slopes)

    return field(metadata={"vector": build})


def _described(
    prior: Range, valid: Range | None, drawn: Range | None, neutral: float | None, symbol: str,
    unit: str,
) -> Parameter:  # fmt: skip
    low, high = valid = valid or prior
    if not low <= prior[0] < prior[1] <= high:
        raise ValueError(f"the prior {prior} must rise, and lie within {valid}")
    origin = 0.0 if low > 0 else low - (high - low)
    return Parameter(symbol, unit, prior, valid, origin, drawn, neutral)


def _checked_size(name: str, size: int) -> int:
    if not 1 <= size <= MAX_SIZE:
        raise ValueError(f"{name} would have {size} elements; keep it between 1 and {MAX_SIZE}")
    return size


@dataclass_transform(
    frozen_default=True, field_specifiers=(parameter, with_ranges, vector, smooth_vector)
)
@dataclass(frozen=True, eq=False)
class Component:
    """Each subclass is a frozen dataclass, and iterates over its values."""

    SETTINGS: ClassVar[Mapping[str, Any]] = {}
    """What a config may change about the model itself, such as its knots, with the defaults."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __iter__(self) -> Iterator[Scalar]:
        return iter(vars(self).values())

    @classmethod
    def from_point(cls, point: Mapping[str, Scalar]) -> Self:
        """Take the component's own values from hyperparameters by name."""
        vectors, values = cls.vectors(), {}
        for name in (one.name for one in fields(cls)):
            if name not in vectors:
                values[name] = point[name]
            elif name in point:
                values[name] = namespace(point[name]).asarray(point[name])
            else:
                elements = [point[element] for element in vectors[name].elements]
                values[name] = namespace(*elements).stack(elements, axis=-1)
        return cls(**values)

    @classmethod
    @cache
    def vectors(cls) -> dict[str, Vector]:
        """The fields that are vectors."""
        declared = (one for one in fields(cls) if "vector" in one.metadata)
        return {one.name: one.metadata["vector"](one.name, cls) for one in declared}

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """Every scalar hyperparameter by name, the elements and scales of vectors among them."""
        found: dict[str, Parameter] = {}
        scalars, vectors = cls.scalars(), cls.vectors()
        for name in (one.name for one in fields(cls)):
            found |= vectors[name].parameters() if name in vectors else {name: scalars[name]}
        return found

    @classmethod
    def scalars(cls) -> dict[str, Parameter]:
        """The fields that are not vectors. Unlike those, they take no time to set up."""
        found: dict[str, Parameter] = {}
        for one in fields(cls):
            if "vector" in one.metadata:
                continue
            if description := one.metadata.get("is", PARAMETERS.get(one.name)):
                found[one.name] = description
            else:
                raise ValueError(
                    f"{cls.__name__}.{one.name} has no prior; give it with parameter()"
                )
        return found
