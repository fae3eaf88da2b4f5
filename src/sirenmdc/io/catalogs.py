"""The `events` and `injections` files: all that a fit reads."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5

COORDINATES = ("mass_1_det", "mass_2_det", "luminosity_distance")
_EVENT_COLUMNS = (*COORDINATES, "log_prior")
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

    def part(self, first: int, stop: int) -> "Events":
        start, end = self.offsets[first], self.offsets[stop]
        samples = Draws(*(column[start:end] for column in self.samples))
        return self._replace(samples=samples, offsets=self.offsets[first : stop + 1] - start)


class Injections(NamedTuple):
    found: Draws
    total_generated: float
    observing_time_yr: float = np.nan  # that they were spread over, if they are of real detectors


def observing_time(events: "Events | EventsFile", injections: Injections) -> float:
    """Real injections count the time that their detectors were off, so theirs is the one to use."""
    for time in injections.observing_time_yr, events.observing_time_yr:
        if not np.isnan(time):
            return time
    raise UserError(
        "neither the events nor the injections have an observing time; "
        "import either with --observing-time"
    )


def check_cut(cut: float, floor: float, observed_snr: Array) -> None:
    if not cut >= floor:
        raise UserError(f"the S/N cut {cut:g} is below the floor, {floor:g}; raise the cut")
    if not np.any(observed_snr > cut):
        raise UserError(f"no event passes S/N {cut:g}, so its catalogue is empty; lower the cut")


def write_events(
    path: Path, samples: Iterable[Draws], counts: Array, names: Sequence[str], snr: Array | None,
    attributes: hdf5.Attributes,
) -> None:  # fmt: skip
    """Stream one event at a time to disk."""
    with hdf5.writing(path, "events", attributes) as file:
        offsets = np.append(0, np.cumsum(counts))
        hdf5.put(file, {"offsets": offsets, "name": np.char.encode(names)})
        hdf5.put(file, {} if snr is None else {"snr": snr})
        columns = [
            hdf5.allocate(file, name, shape=(offsets[-1],), dtype="f4") for name in _EVENT_COLUMNS
        ]
        for (start, stop), event in zip(pairwise(offsets), samples, strict=True):
            for column, values in zip(columns, event, strict=True):
                column[start:stop] = values.astype(np.float32)


class EventsFile:
    """Like `Events`, with the samples left on disk.

    With a `count`, it has only the first so many, and their share of the observing time.
    """

    def __init__(self, path: Path, count: int | None = None) -> None:
        with hdf5.reading(path, "events") as file:
            offsets = file["offsets"][:].astype(np.int64)
            if len(offsets) < 2:
                raise UserError(f"{path} holds no events; use a lower S/N cut")
            size = len(_columns(path, file, _EVENT_COLUMNS)[0])
            if offsets[0] != 0 or offsets[-1] != size or np.any(np.diff(offsets) <= 0):
                raise UserError(f"{path}: offsets must rise from 0 to the number of samples")
            self.path, self.offsets = path, offsets[: None if count is None else count + 1]
            share = (len(self.offsets) - 1) / (len(offsets) - 1)
            self.observing_time_yr = share * _time(path, file)
            self.snr_cut = _number(path, file, "snr_cut")
            self.challenge_id = hdf5.text(file.attrs.get("challenge_id", ""))
        # It stays open, so that every part is of one file, even if another takes its name.
        self._file, self._checked = h5py.File(path), set[tuple[int, int]]()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def names(self) -> list[str]:
        stored = map(hdf5.text, self._file["name"][: len(self)]) if "name" in self._file else ()
        return list(stored) or [f"event-{index}" for index in range(len(self))]

    def part(self, first: int, stop: int) -> Events:
        rows = slice(self.offsets[first], self.offsets[stop])
        samples = Draws(*(self._file[name].astype("f4")[rows] for name in _EVENT_COLUMNS))
        offsets = self.offsets[first : stop + 1] - rows.start
        if (first, stop) not in self._checked and (fault := first_fault(samples)):
            event = first + np.searchsorted(offsets, fault[0], side="right") - 1
            called = f" ({self.names[event]})" if "name" in self._file else ""
            raise UserError(f"{self.path}: event {event}{called} has {fault[1]}; mend or remove it")
        self._checked.add((first, stop))
        return Events(samples, offsets, self.observing_time_yr, self.snr_cut, self.challenge_id)


def read_events(path: Path, count: int | None = None) -> Events:
    file = EventsFile(path, count)
    return file.part(0, len(file))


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
            fault = first_fault(Draws(*found))
            if fault or np.isnan(snr).any():
                row, cause = fault or (np.isnan(snr).argmax(), "an S/N that is not a number")
                raise UserError(f"{path}: injection {start + row} has {cause}; mend or remove it")
            yield Draws(*found), snr


def read_injections(path: Path, snr_cut: float) -> Injections:
    """The injections whose observed S/N passes the cut."""
    with hdf5.reading(path, "injections") as file:
        total, floor = _positive(path, file, "total_generated"), _number(path, file, "snr_floor")
        time = _time(path, file) if "observing_time_yr" in file.attrs else np.nan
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
    return Injections(Draws(*np.ascontiguousarray(np.concatenate(kept, axis=1))), total, time)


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


def _time(path: Path, file: h5py.File) -> float:
    """NaN stands for a time that is not known."""
    time = _number(path, file, "observing_time_yr")
    return time if np.isnan(time) else _positive(path, file, "observing_time_yr")


def first_fault(draws: Draws) -> tuple[int, str] | None:
    """The first row that cannot be, and what it has."""

    def checks() -> Iterable[tuple[str, Array]]:
        for name, values in zip(COORDINATES, draws, strict=False):
            yield f"a {name} that is not a positive number", (values > 0) & (values < np.inf)
        yield "a log density that is not finite", np.isfinite(draws.log_density)
        yield "mass_2_det above mass_1_det", draws.mass_2_det <= draws.mass_1_det

    fault = next(((int(good.argmin()), cause) for cause, good in checks() if not good.all()), None)
    # Beyond 20 Gpc, 1 + z is about (dL / 7 Gpc)^0.88. Few mergers are below a solar mass.
    step = max(1, len(draws.log_density) // 1000)
    _, mass, distance, _ = (column[::step] for column in draws)
    if not fault and (far := (distance > 20) & (mass < (distance / 7) ** 0.88)).mean() > 0.5:
        row = int(far.argmax())
        return row * step, f"a distance of {distance[row]:.4g} Gpc, which must be in Mpc"
    return fault
