"""The kinds of value that settings take, read as people type them."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from sirenmdc.choices import Method

FORM = "form:"
"""Starts the tag of each form that a setting can take. Messages leave such tags out."""


def respelt(mapping: Any, known: Iterable[str]) -> Any:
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


def absolute(base: Path, path: Path | str) -> Path:
    return (base / os.path.expanduser(path)).resolve()


def from_config(path: Path | str, info: ValidationInfo) -> Path:
    """The config's folder is the validation's context."""
    return absolute(info.context or Path(), path)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError("write [low, high], with low below high")
    return pair


def _distinct(values: list[Any]) -> list[Any]:
    if not 0 < len(values) <= 100:
        raise ValueError("give between 1 and 100 of them")
    return list(dict.fromkeys(values))


Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Listed = BeforeValidator(_as_list)
EmptyIfBlank = BeforeValidator(lambda mapping: {} if mapping is None else mapping)
# Snakemake's YAML reader takes 5e7 for text.
Count = Annotated[int, BeforeValidator(lambda v: float(v) if isinstance(v, str) else v)]
Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Cuts = Annotated[list[float], Listed, AfterValidator(_distinct), AfterValidator(sorted)]
Methods = Annotated[list[Annotated[Method, Lower]], Listed, AfterValidator(_distinct)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_enum_values=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, mapping: Any) -> Any:
        mapping = respelt(mapping, cls.model_fields)
        for name, value in mapping.items() if isinstance(mapping, dict) else ():
            if isinstance(value, bool) and cls.model_fields[name].annotation is not bool:
                raise ValueError(f"{name} cannot be true or false")
        return mapping
