"""The small JSON documents that travel with a challenge, read within limits."""

from typing import Any

from pydantic import BaseModel, ValidationError

from sirenmdc.errors import UserError
from sirenmdc.io.documents import parse_json

MAX_RECORD_BYTES = 1_000_000


def parse_mapping(text: bytes | str, origin: object) -> dict[str, Any]:
    """Return a JSON mapping. `origin` names the document in a refusal."""
    if len(text) > MAX_RECORD_BYTES:
        raise UserError(f"{origin} is over {MAX_RECORD_BYTES // 10**6} MB of JSON; restore it")
    if not isinstance(mapping := parse_json(text, origin), dict):
        raise UserError(f"{origin} is damaged; restore it")
    return mapping


def parse_record[Model: BaseModel](model: type[Model], text: bytes, origin: object) -> Model:
    try:
        return model.model_validate(parse_mapping(text, origin))
    except ValidationError:
        raise UserError(
            f"{origin} is damaged or of a later release; restore it, or upgrade sirenmdc"
        ) from None
