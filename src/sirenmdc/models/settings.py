"""The settings of a model's part, such as its knots, written into its name: `spline(knots=40)`.

A model is then four strings whatever its settings, and files record it whole.
"""

import ast
from collections.abc import Mapping
from math import isfinite
from typing import Any

from sirenmdc.models.component import Component

_MAX_LENGTH = 10_000
_LARGEST = 1e15


def split(text: str) -> tuple[str, dict[str, Any]]:
    """The bare name of a part, and the settings in its brackets. Nothing in it is ever run."""
    name, bracket, rest = text.strip().rpartition("(")
    if not (bracket and rest.endswith(")")):
        return text.strip(), {}
    try:
        call = ast.parse(f"f({rest[:_MAX_LENGTH]}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise SyntaxError
        settings = {str(one.arg): ast.literal_eval(one.value) for one in call.keywords}
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        raise ValueError("write a part's settings as in {name: spline, knots: 40}") from None
    return name.strip(), {key: checked(key, value) for key, value in settings.items()}


def join(name: str, settings: Mapping[str, Any]) -> str:
    """The inverse of `split`."""
    listed = {key: list(v) if isinstance(v, tuple) else v for key, v in settings.items()}
    written = ", ".join(f"{key}={value!r}" for key, value in listed.items())
    return f"{name}({written})" if written else name


def checked(key: str, value: Any) -> Any:
    """A setting is a number, a word, or a list of numbers, which is returned as a tuple."""
    if isinstance(value, str) and value.replace("-", "_").isidentifier():
        return value
    is_list = isinstance(value, list | tuple)
    numbers = list(value) if is_list else [value]
    for number in numbers:
        if type(number) not in (int, float) or not (abs(number) < _LARGEST and isfinite(number)):
            raise ValueError(f"{key} must be a number, a word or a list of numbers")
    plain = [int(number) if number == int(number) else number for number in numbers]
    return tuple(plain) if is_list else plain[0]


def configured(base: type[Component], changes: Mapping[str, Any]) -> type[Component]:
    """The subclass that has other settings. A list of `knots` takes the place of their `span`."""
    for key in changes.keys() - base.SETTINGS.keys():
        known = ", ".join(base.SETTINGS)
        hint = f"choose from {known}" if known else "it has none, so remove it"
        raise ValueError(f"the model has no setting {key!r}; {hint}")
    settings = {**base.SETTINGS, **changes}
    if isinstance(settings.get("knots"), tuple):
        if "span" in changes:
            raise ValueError("span is for a number of knots; remove it, or the list of knots")
        settings.pop("span", None)
    if settings == base.SETTINGS:
        return base
    body = {"SETTINGS": settings, "__module__": base.__module__, "__doc__": base.__doc__}
    metaclass: Any = type(base)
    return metaclass(base.__name__, (base,), body)
