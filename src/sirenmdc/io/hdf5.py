"""What every HDF5 file of the product has in common: a kind, a version and units."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenmdc import __version__
from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, replacing
from sirenmdc.io.limits import check_hdf5

FORMAT_VERSION = 1
UNITS = {
    "mass_1_det": "solMass",
    "mass_2_det": "solMass",
    "luminosity_distance": "Gpc",
    "H0": "km / (Mpc s)",
    "R0": "1 / (Gpc3 yr)",
} | dict.fromkeys(["delta_m", "m_low", "m_high", "mu_g", "sigma_g"], "solMass")
UNITS |= dict.fromkeys(["mu_g_low", "sigma_g_low", "m_break", "mu_z"], "solMass")
UNITS |= dict.fromkeys(["m_low_2", "delta_m_2"], "solMass")

Attributes = Mapping[str, Any]


@contextmanager
def writing(target: Path | BytesIO, kind: str, attributes: Attributes) -> Iterator[h5py.File]:
    """Attributes that are mappings, such as `settings` and `inputs`, are stored as JSON."""
    header = {"kind": kind, "format_version": FORMAT_VERSION, "sirenmdc_version": __version__}
    with _opened_whole(target) as file:
        for name, value in (header | dict(attributes)).items():
            file.attrs[name] = json.dumps(value) if isinstance(value, Mapping) else value
        yield file


@contextmanager
def _opened_whole(target: Path | BytesIO) -> Iterator[h5py.File]:
    if isinstance(target, BytesIO):
        with h5py.File(target, "w") as file:
            yield file
    else:
        with replacing(target) as partial, h5py.File(partial, "w") as file:
            yield file


@contextmanager
def reading(source: Path | bytes, kind: str, called: str = "") -> Iterator[h5py.File]:
    name = source if isinstance(source, Path) else called or f"the {kind} file"
    try:
        with h5py.File(existing(source) if isinstance(source, Path) else BytesIO(source)) as file:
            if (found := str(text(file.attrs.get("kind", "unknown")))) != kind:
                raise UserError(f"{name}: its kind is {found!r}; give a file of kind {kind!r}")
            if np.ravel(version := file.attrs["format_version"]).tolist() != [FORMAT_VERSION]:
                raise UserError(f"{name}: format version {version} is unknown; upgrade sirenmdc")
            if isinstance(source, bytes):
                _check_self_contained(file, len(source), name)
            check_hdf5(
                file, len(source) if isinstance(source, bytes) else source.stat().st_size, name
            )
            yield file
    except KeyError as error:
        raise UserError(f"{name} lacks part of the {kind} format: {error.args[0]}") from error
    except PermissionError, BlockingIOError:
        raise
    except MemoryError:
        raise UserError(f"{name} does not fit in memory; split it, or allow more") from None
    except OSError as error:
        raise UserError(f"{name} is truncated or not HDF5; restore it, or make it again") from error


def check(path: Path, kind: str) -> None:
    """Refuse a file of another kind or past a limit, before the slow start of the work on it."""
    with reading(path, kind):
        pass


def _check_self_contained(file: h5py.File, size: int, name: Path | str) -> None:
    """A file from an archive may not read from the disk, nor unpack to more than it holds."""
    links: list[tuple[str, Any]] = []
    file.visititems_links(lambda *link: links.append(link))
    if all(isinstance(link, h5py.HardLink) for _, link in links):
        datasets = [file[path] for path, _ in links if isinstance(file[path], h5py.Dataset)]
        if sum(one.nbytes for one in datasets) <= size and not any(
            one.external or one.is_virtual for one in datasets
        ):
            return
    raise UserError(f"{name} refers to more data than it holds; it is refused")


def text(value: str | bytes) -> str:
    """An attribute's text, whether it was stored with a fixed or a variable length."""
    return value.decode() if isinstance(value, bytes) else value


def allocate(group: h5py.Group, name: str, **options: Any) -> h5py.Dataset:
    dataset = group.create_dataset(name, **options)
    if name in UNITS:
        dataset.attrs["unit"] = UNITS[name]
    return dataset


def put(group: h5py.Group, arrays: Mapping[str, Array]) -> None:
    for name, values in arrays.items():
        allocate(group, name, data=values)


def get[Record](group: h5py.Group, record: type[Record]) -> Record:
    """Read the datasets named by a NamedTuple's fields."""
    return record(*(group[name][()] for name in record._fields))  # type: ignore[attr-defined]
