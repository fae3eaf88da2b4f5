"""What the parts of a population have in common: their fields are hyperparameters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, dataclass_transform

from sirenmdc.arrays import Scalar
from sirenmdc.models.parameters import PARAMETERS, Parameter

Range = tuple[float, float]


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
    low, high = valid = valid or prior
    if not low <= prior[0] < prior[1] <= high:
        raise ValueError(f"the prior {prior} must rise, and lie within {valid}")
    origin = 0.0 if low > 0 else low - (high - low)
    return field(metadata={"is": Parameter(symbol, unit, prior, valid, origin, drawn, neutral)})


@dataclass_transform(frozen_default=True, field_specifiers=(parameter,))
@dataclass(frozen=True, eq=False)
class Component:
    """Each subclass is a frozen dataclass, and iterates over its values."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __iter__(self) -> Iterator[Scalar]:
        return iter(vars(self).values())

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        declared = {
            one.name: one.metadata.get("is", PARAMETERS.get(one.name)) for one in fields(cls)
        }
        for name, description in declared.items():
            if description is None:
                raise ValueError(f"{cls.__name__}.{name} has no prior; give it with parameter()")
        return declared  # type: ignore[return-value]
