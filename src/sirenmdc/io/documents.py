"""JSON and YAML from outside, read within limits so that no small file exhausts the machine."""

import json
from pathlib import Path
from typing import Any

from sirenmdc.errors import UserError
from sirenmdc.io.files import existing

MAX_DEPTH = 50
"""Levels of lists and mappings. A config has 5, and a bilby result about 10."""
MAX_YAML_BYTES = 100_000
MAX_YAML_VALUES = 20_000
"""Keys and values, with each alias counted as all that it stands for."""


def parse_json(text: bytes | str, origin: object) -> Any:
    """Return the value of a JSON document. `origin` names the document in a refusal."""
    try:
        document = json.loads(text)
    except RecursionError:
        raise _too_deep(origin) from None
    except ValueError as error:
        raise UserError(f"{origin} is not JSON ({error}); restore it, or make it again") from None
    level = [document]
    for _ in range(MAX_DEPTH):
        members = (node.values() if isinstance(node, dict) else node for node in _nested(level))
        level = [child for children in members for child in _nested(children)]
    if level:
        raise _too_deep(origin)
    return document


def _nested(values: Any) -> list[Any]:
    return [value for value in values if isinstance(value, dict | list)]


def read_yaml(path: Path) -> Any:
    """Return the value of a YAML file, reading no more of it than the limit."""
    with existing(path).open("rb") as file:
        return parse_yaml(file.read(MAX_YAML_BYTES + 1), path)


def parse_yaml(text: bytes | str, origin: object) -> Any:
    """Return the value of a YAML document. `origin` names the document in a refusal."""
    from ruamel.yaml import YAML, YAMLError

    if len(text) > MAX_YAML_BYTES:
        raise UserError(f"{origin} is over {MAX_YAML_BYTES // 1000} kB of YAML; check the path")
    try:
        _check_expanded_size(text, origin)
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        raise UserError(f"{where} is not YAML: {getattr(error, 'problem', error)}") from None
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The parser hands text that looks like a date or a number to Python's own constructors.
        raise UserError(
            f"{origin} has a date, number or tag that is not valid ({error}); "
            "correct it, or put it in quotes"
        ) from None


def _check_expanded_size(text: bytes | str, origin: object) -> None:
    """Count the values and the levels from the parser's events, before anything is built.

    An alias or a merge key repeats an earlier value, so a few lines can stand for billions.
    """
    from ruamel.yaml import YAML, events

    count = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the number of values and levels of each
    unfinished: list[tuple[str | None, int]] = []  # each open collection's anchor and first count
    levels_below = [0]
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionStartEvent):
            unfinished.append((event.anchor, count))
            levels_below.append(0)
            anchors[event.anchor] = 1, MAX_DEPTH + 1  # Used inside itself, it has no end.
            count += 1
        elif isinstance(event, events.CollectionEndEvent):
            (anchor, first), levels = unfinished.pop(), levels_below.pop() + 1
            anchors[anchor] = count - first, levels
            levels_below[-1] = max(levels_below[-1], levels)
        elif isinstance(event, events.AliasEvent):
            values, levels = anchors.get(event.anchor, (1, 0))
            levels_below[-1] = max(levels_below[-1], levels)
            count += values
        elif isinstance(event, events.ScalarEvent):
            anchors[event.anchor] = 1, 0
            count += 1
        if len(unfinished) + levels_below[-1] > MAX_DEPTH:
            raise _too_deep(origin)
        if count > MAX_YAML_VALUES:
            raise UserError(
                f"{origin} holds over {MAX_YAML_VALUES:,} values once its aliases and merge keys "
                "are expanded; write the settings out"
            )


def _too_deep(origin: object) -> UserError:
    return UserError(f"{origin} is nested over {MAX_DEPTH} levels deep; check the path")
