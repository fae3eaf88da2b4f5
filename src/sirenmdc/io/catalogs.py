"""The `events` and `injections` files: all that a fit reads."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5

COORDINATES = ("mass_1_det", "mass_2_det", "luminosity_distance")
_INJECTION_COLUMNS = (*COORDINATES, "log_draw_density", "snr")
_CHUNK = 2**22


class NoneFoundError(UserError):
    """The injections are sound, but none of them passes the cut."""


class Draws(NamedTuple):
    """Points, and the log of the density that they were drawn under, per solar mass^2 and Gpc."""

    mass_1_det: Array
    mass_2_det: Array
    luminosity_distance: Array
    log_density: Array


class Events(NamedTuple):
    """Event i owns the samples `offsets[i]:offsets[i + 1]`."""

    samples: Draws
    offsets: Array
    observing_time_yr: float
    snr_cut: float
    challenge_id: str = ""


class Injections(NamedTuple):
    found: Draws
    total_generated: float


def check_cut(cut: float, floor: float, observed_snr: Array) -> None:
    if not cut >= floor:
        raise UserError(f"the S/N cut {cut:g} is below the floor, {floor:g}; raise the cut")
    if not np.any(observed_snr > cut):
        raise UserError(f"no event passes S/N {cut:g}, so its catalogue is empty; lower the cut")


def write_events(
    path: Path, samples: Iterable[Draws], per_event: int, names: Sequence[str], snr: Array,
    attributes: hdf5.Attributes,
) -> None:  # fmt: skip
    """Stream one event at a time to disk."""
    with hdf5.writing(path, "events", attributes) as file:
        offsets = np.arange(len(snr) + 1) * per_event
        hdf5.put(file, {"offsets": offsets, "snr": snr, "name": np.array(names, dtype="S")})
        columns = [
            hdf5.allocate(file, name, shape=(offsets[-1],), dtype="f4")
            for name in (*COORDINATES, "log_prior")
        ]
        for start, event in zip(offsets[:-1], samples, strict=True):
            for column, values in zip(columns, event, strict=True):
                column[start : start + per_event] = values.astype(np.float32)


def count_events(path: Path) -> int:
    with hdf5.reading(path, "events") as file:
        return len(file["offsets"]) - 1


def read_events(path: Path, count: int | None = None) -> Events:
    """With a `count`, only the first so many, and their share of the observing time."""
    with hdf5.reading(path, "events") as file:
        offsets = file["offsets"][:].astype(np.int64)
        if len(offsets) < 2:
            raise UserError(f"{path} holds no events; use a lower S/N cut")
        columns = _columns(path, file, (*COORDINATES, "log_prior"))
        if offsets[0] != 0 or offsets[-1] != len(columns[0]) or np.any(np.diff(offsets) <= 0):
            raise UserError(f"{path}: offsets must rise from 0 to the number of samples")
        whole, offsets = len(offsets) - 1, offsets[: None if count is None else count + 1]
        samples = Draws(*(column.astype("f4")[: offsets[-1]] for column in columns))
        if fault := _first_fault(samples):
            event = np.searchsorted(offsets, fault[0], side="right") - 1
            raise UserError(f"{path}: event {event} has {fault[1]}; mend or remove it")
        return Events(
            samples,
            offsets,
            _positive(path, file, "observing_time_yr") * ((len(offsets) - 1) / whole),
            _number(path, file, "snr_cut"),
            hdf5.text(file.attrs.get("challenge_id", "")),
        )


def write_injections(
    path: Path, blocks: Iterable[tuple[Draws, Array]], attributes: hdf5.Attributes
) -> None:
    """Stream blocks of found injections, each with its observed S/N, to disk."""
    with hdf5.writing(path, "injections", attributes) as file:
        columns = [
            hdf5.allocate(file, name, shape=0, maxshape=(None,), chunks=(2**16,), dtype="f4")
            for name in _INJECTION_COLUMNS
        ]
        for found, snr in blocks:
            for column, values in zip(columns, (*found, snr), strict=True):
                start = len(column)
                column.resize(start + len(values), axis=0)
                column[start:] = values.astype(np.float32)


def injection_blocks(path: Path) -> Iterable[tuple[Draws, Array]]:
    with hdf5.reading(path, "injections") as file:
        columns = _columns(path, file, _INJECTION_COLUMNS)
        for start in range(0, len(columns[0]), _CHUNK):
            *found, snr = (column.astype("f4")[start : start + _CHUNK] for column in columns)
            fault = _first_fault(Draws(*found))
            if fault or np.isnan(snr).any():
                row, cause = fault or (np.isnan(snr).argmax(), "an S/N that is not a number")
                raise UserError(f"{path}: injection {start + row} has {cause}; mend or remove it")
            yield Draws(*found), snr


def read_injections(path: Path, snr_cut: float) -> Injections:
    """The injections whose observed S/N passes the cut."""
    with hdf5.reading(path, "injections") as file:
        total, floor = _positive(path, file, "total_generated"), _number(path, file, "snr_floor")
        if total < len(file["snr"]):
            raise UserError(f"{path}: total_generated is less than the number of injections found")
    if not snr_cut >= floor:
        raise UserError(
            f"the events' S/N cut, {snr_cut:g}, is below the floor of {path}, {floor:g}; "
            "raise the cut, or make injections with a lower floor"
        )
    kept = [np.stack(found)[:, snr > snr_cut] for found, snr in injection_blocks(path)]
    if not any(block.size for block in kept):
        raise NoneFoundError(f"{path}: no injection passes S/N {snr_cut:g}; raise injections.count")
    return Injections(Draws(*np.ascontiguousarray(np.concatenate(kept, axis=1))), total)


def _columns(path: Path, file: h5py.File, names: Sequence[str]) -> list[h5py.Dataset]:
    columns = [file[name] for name in names]
    if any(column.shape != (columns[0].size,) for column in columns):
        raise UserError(f"{path}: {', '.join(names)} must be columns of one length")
    for name in COORDINATES:
        unit = hdf5.text(file[name].attrs.get("unit", hdf5.UNITS[name]))
        if unit != hdf5.UNITS[name]:
            raise UserError(f"{path}: {name} is in {unit}; convert it to {hdf5.UNITS[name]}")
    return columns


def _number(path: Path, file: h5py.File, name: str) -> float:
    try:
        return float(np.asarray(file.attrs[name]).item())
    except (TypeError, ValueError):
        raise UserError(f"{path}: the attribute {name} must be one number") from None


def _positive(path: Path, file: h5py.File, name: str) -> float:
    if not 0 < (value := _number(path, file, name)) < np.inf:
        raise UserError(f"{path}: the attribute {name} is {value:g}; it must be positive")
    return value


def _first_fault(draws: Draws) -> tuple[int, str] | None:
    def checks() -> Iterable[tuple[str, Array]]:
        for name, values in zip(COORDINATES, draws, strict=False):
            yield f"a {name} that is not a positive number", (values > 0) & (values < np.inf)
        yield "a log density that is not finite", np.isfinite(draws.log_density)
        yield "mass_2_det above mass_1_det", draws.mass_2_det <= draws.mass_1_det

    return next(((int(good.argmin()), cause) for cause, good in checks() if not good.all()), None)
