"""What a file should be made from, and what it says that it was made from."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.documents import parse_json
from sirenmdc.io.files import sha256, write_bytes
from sirenmdc.pipeline.runtime.hashes import content_hash


class Origin(NamedTuple):
    """A file's own account of its making."""

    settings: Mapping[str, Any] = {}
    inputs: Mapping[str, str] = {}  # the SHA-256 of each, by name


class Product(NamedTuple):
    """One file of a workflow, with all that its content depends on."""

    rules: tuple[str, ...]  # forcing any of these makes it again
    path: Path
    settings: Mapping[str, Any]
    inputs: Mapping[str, Path]
    read_origin: Callable[[Path], Origin]

    def flaw(self) -> str | None:
        """Say why the file, which must exist, is out of date; or return None if it is current."""
        origin = self.read_origin(self.path)
        if not any(origin):
            return "it has no record of what it was made from"
        for name, value in json.loads(json.dumps(self.settings)).items():
            if origin.settings.get(name) != value:
                return f"it differs in {name}"
        for name, path in self.inputs.items():
            if not path.exists():
                return f"{path} is missing"
            if content_hash(path) != origin.inputs.get(name):
                return f"it was not made from the present {path}"
        return None


def in_attributes(kind: str, defaults: Mapping[str, Any] | None = None) -> Callable[..., Origin]:
    """Return a reader of the origin that an HDF5 file of some kind has in its attributes.

    A setting that is newer than the file had its default.
    """

    def read(source: Path | bytes) -> Origin:
        with hdf5.reading(source, kind) as file:
            attributes = dict(file.attrs)
        settings, inputs = (
            parse_json(str(attributes.get(name, "{}")), f"the {name} of a {kind} file")
            for name in Origin._fields
        )
        if not (settings and isinstance(settings, dict) and isinstance(inputs, dict)):
            return Origin()
        return Origin(attributes | dict(defaults or {}) | settings, inputs)

    return read


def in_receipt(path: Path) -> Origin:
    """Read the origin that `receipt` wrote beside a file. It holds only for those very outputs."""
    try:
        stored = parse_json(_receipt_of(path).read_bytes(), path)
        if all(sha256(path.with_name(k)) == digest for k, digest in stored["outputs"].items()):
            return Origin(stored["settings"], stored["inputs"])
    except OSError, UserError, KeyError, TypeError:
        pass
    return Origin()


@contextmanager
def receipt(product: Product, outputs: list[str]) -> Iterator[None]:
    """Record the origin of the outputs that the block writes, for files that cannot hold it."""
    inputs = {name: content_hash(path) for name, path in product.inputs.items()}
    yield
    hashes = {path.name: sha256(path) for path in map(Path, outputs)}
    stored = {"settings": product.settings, "inputs": inputs, "outputs": hashes}
    write_bytes(_receipt_of(product.path), json.dumps(stored, indent=2).encode())


def _receipt_of(path: Path) -> Path:
    return path.with_suffix(".origin.json")
