"""Reading the parts of events and injections files, which users may have written themselves."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import COORDINATES
from sirenmdc.io.weights import WEIGHT_NAMES


def columns(path: Path, file: h5py.File, names: Sequence[str]) -> list[h5py.Dataset]:
    columns = [file[name] for name in names]
    if any(column.shape != (columns[0].size,) for column in columns):
        raise UserError(f"{path}: {', '.join(names)} must be columns of one length")
    if any(column.dtype.kind not in "fiu" for column in columns):
        raise UserError(f"{path}: {', '.join(names)} must hold numbers")
    for name in (name for name in file if name.lower() in WEIGHT_NAMES):
        raise UserError(
            f"{path}: this format has no place for {name}; divide the density by the weights, "
            "and remove them"
        )
    for name in COORDINATES:
        unit = hdf5.text(file[name].attrs.get("unit", hdf5.UNITS[name]))
        if unit != hdf5.UNITS[name]:
            raise UserError(f"{path}: {name} is in {unit}; convert it to {hdf5.UNITS[name]}")
    return columns


def number(path: Path, file: h5py.File, name: str) -> float:
    try:
        return float(np.asarray(file.attrs[name]).item())
    except TypeError, ValueError:
        raise UserError(f"{path}: the attribute {name} must be one number") from None


def positive(path: Path, file: h5py.File, name: str) -> float:
    if not 0 < (value := number(path, file, name)) < np.inf:
        raise UserError(f"{path}: the attribute {name} is {value:g}; it must be positive")
    return value


def time(path: Path, file: h5py.File) -> float:
    """NaN stands for a time that is not known."""
    time = number(path, file, "observing_time_yr")
    return time if np.isnan(time) else positive(path, file, "observing_time_yr")
