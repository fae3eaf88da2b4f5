"""Read settings from a file and from the command line."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sirenmdc.config.custodian import PATH_KEYS
from sirenmdc.config.fields import FORM, absolute
from sirenmdc.config.network import Site
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.documents import parse_yaml, read_yaml


def load(path: Path | None, overrides: Sequence[str] = ()) -> Config:
    """Paths count from the file's folder; a custodian's in KEY=VALUE overrides, from here.

    Without a file, the settings are the defaults.
    """
    settings = read_yaml(path) if path else {}
    if not isinstance(settings, dict):
        raise UserError(f"{path} holds no settings; start from `sirenmdc init`")
    for override in overrides:
        _apply(settings, override)
    return validate(settings, path.parent if path else Path())


def validate(settings: Mapping[str, Any], base: Path) -> Config:
    """Check every setting, and make the paths absolute."""
    try:
        config = Config.model_validate(settings, context=base)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"] if _is_key(part))
        cause = fault["msg"].removeprefix("Value error, ")
        if isinstance(fault["input"], str | int | float) and fault["type"] != "value_error":
            cause += f", not {fault['input']!r}"
        raise UserError(f"config: {key + ': ' if key else ''}{cause}") from None
    custodian = config.custodian.with_paths(partial(absolute, base))
    network = config.network
    if not isinstance(network, str):
        network = [
            one.model_copy(update={"noise": absolute(base, one.noise)})
            if isinstance(one, Site)
            else one
            for one in network
        ]
    return config.model_copy(update={"custodian": custodian, "network": network})


def _is_key(part: str | int) -> bool:
    return isinstance(part, str) and not part.startswith((FORM, "[key]"))


def _apply(settings: dict[str, Any], override: str) -> None:
    dotted, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"--set {override}: write KEY=VALUE")
    *sections, last = dotted.strip().split(".")
    value = parse_yaml(text, f"--set {dotted}")
    if dotted.strip().lower() in PATH_KEYS and value is not None:
        paths = [absolute(Path(), str(p)) for p in (value if isinstance(value, list) else [value])]
        value = paths if isinstance(value, list) else paths[0]
    for section in sections:
        section = _as_spelt(section, settings)
        if not isinstance(settings.get(section), dict):
            settings[section] = {}
        settings = settings[section]
    settings[_as_spelt(last, settings)] = value


def _as_spelt(key: str, settings: dict[str, Any]) -> str:
    return next((known for known in settings if str(known).lower() == key.lower()), key)
