"""HDF5, JSON, NetCDF-3, NumPy and CSV files, each opened as a tree of mappings."""

import gzip
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io.documents import parse_json
from sirenmdc.io.files import existing
from sirenmdc.io.hdf5 import text
from sirenmdc.io.limits import check_hdf5, check_unpacked, unpacked_limit

MAX_JSON_BYTES = 2_000_000_000
_NETCDF, _ZIP, _GZIP, _NPY, _PICKLE = b"CDF", b"PK\x03", b"\x1f\x8b\x08", b"\x93NU", b"\x80"
_DAMAGE = (
    AttributeError, BadZipFile, EOFError, LookupError, OverflowError, TypeError, ValueError,
    zlib.error,
)  # fmt: skip

Tree = Mapping[str, Any]


@contextmanager
def opened(path: Path, columns: Sequence[str], words: Sequence[str] = ()) -> Iterator[Tree]:
    """By its content, since names lie. Of a CSV file, those of the `columns` that it has,
    as numbers, and of the `words`, as text.

    A fault in reading the tree becomes an error that names the file.
    """
    with existing(path).open("rb") as file:
        start = file.read(3)
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as tree:
                check_hdf5(tree, path.stat().st_size, path)
                yield tree
        elif start == _NETCDF:
            from scipy.io import netcdf_file

            with netcdf_file(path, mmap=False) as netcdf:
                yield {name: variable.data for name, variable in netcdf.variables.items()}
        elif start == _ZIP:
            yield _npz(path)
        elif start == _NPY:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            yield {path.stem: array} if array.dtype.names else _siblings(path)
        elif start.startswith(_PICKLE):
            raise UserError(f"{path} is a pickle, which is never opened; save it as HDF5 or JSON")
        elif start == _GZIP or path.suffix.lower() == ".json" or start.startswith(b"{"):
            yield dict(parse_json(_json_text(path, is_compressed=start == _GZIP), path))
        else:
            from sirenmdc.io.tables import Table

            table = Table(path, columns, some=True)
            yield table.numbers | table.others(words)
    except MemoryError:
        raise UserError(
            f"{path} declares more data than fit in memory; check that it is whole"
        ) from None
    except _DAMAGE as error:
        raise UserError(f"{path} is damaged, or lacks part of its format: {error}") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error}); check that it is whole") from error


def _json_text(path: Path, *, is_compressed: bool) -> bytes:
    size = unpacked = path.stat().st_size
    if is_compressed:
        with gzip.open(path) as stream:  # Seeking unpacks it without keeping it.
            unpacked = stream.seek(min(unpacked_limit(size), MAX_JSON_BYTES) + 1)
        check_unpacked(unpacked, size, path)
    if unpacked > MAX_JSON_BYTES:
        raise UserError(f"{path} holds over 2 GB of JSON; save it as HDF5")
    return gzip.decompress(path.read_bytes()) if is_compressed else path.read_bytes()


def _npz(path: Path) -> Tree:
    """Read NumPy's zip of arrays, taking no more from a member than the size that it declares."""
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        # Python unpacks the other methods, such as bzip2, without a bound.
        if any(
            m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or m.flag_bits & 1 for m in members
        ):
            raise UserError(f"{path} is not packed as NumPy packs; save it with numpy.savez")
        check_unpacked(sum(member.file_size for member in members), path.stat().st_size, path)
        tree = {}
        for member in members:
            with archive.open(member) as stream:
                content = BytesIO(stream.read(member.file_size))
            tree[member.filename.removesuffix(".npy")] = np.load(content, allow_pickle=False)
        return tree


def _siblings(path: Path) -> Tree:
    """pymcpop-gw keeps one array in each file, and names them by a common prefix."""
    prefix, found, _ = path.name.rpartition("m1d")
    if not found:
        raise UserError(f"{path}: of pymcpop-gw's files, give m1d_samples.npy or m1d.npy")
    tree: dict[str, Any] = {}
    for name in [
        "m1d",
        "m2d",
        "dL",
        "log_p_draw",
        "Ngen",
        "m1d_samples",
        "m2d_samples",
        "dL_samples",
        "dL_PE_prior",
    ]:
        if (other := path.with_name(f"{prefix}{name}.npy")).exists():
            tree[name] = np.load(other, mmap_mode="r", allow_pickle=False)
    for name in "allNames", "Tobs":
        if (other := path.with_name(f"{prefix}{name}.txt")).exists():
            tree[name] = other.read_text("utf-8-sig").split()
    # The events and the injections may share a prefix.
    hidden = "m1d" if path.name.endswith("_samples.npy") else "m1d_samples"
    return {name: value for name, value in tree.items() if name != hidden}


class Columns(Mapping[str, Array]):
    """A table's columns as floats, however it is stored. Each is read when it is asked for."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, dict) and "content" in table:  # bilby's JSON
            table = table["content"]
        if isinstance(table, Mapping) and "parameter_names" in table:  # PESummary's
            names, rows = map(text, table["parameter_names"]), np.array(table["samples"], object)
            table = dict(zip(names, rows.T, strict=True))
        self.table = table
        self._names = list(table if isinstance(table, Mapping) else table.dtype.names or ())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        return np.asarray(self.table[name], float)

    def first(self, *names: str) -> Array | None:
        return next((self[name] for name in names if name in self), None)


def record_tables(
    tree: Tree, columns: Sequence[str], skipped: Container[str] = ()
) -> dict[str, Any]:
    """Return the tree's arrays of records that have one of the `columns`, in any letter case.

    Nodes whose names are `skipped` are never opened.
    """
    wanted, tables = {name.lower() for name in columns}, {}
    for name, node in ((name, tree.get(name)) for name in tree if name not in skipped):
        fields = getattr(getattr(node, "dtype", None), "names", None) or ()
        if wanted & {field.lower() for field in fields}:
            tables[name] = node
    return tables


@contextmanager
def about(subject: Path | str) -> Iterator[None]:
    """Name the file or the event that a refusal is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None


def attribute(name: str, *nodes: Any) -> Any:
    """From the first of the HDF5 objects that has it, or None."""
    return next((n.attrs[name] for n in nodes if name in getattr(n, "attrs", ())), None)


def as_text(value: Any) -> str:
    """Of a string, bytes, or a dataset or list that holds one of them."""
    return text(np.ravel(value[()] if isinstance(value, h5py.Dataset) else value)[0])
