"""The `events` file: each event's posterior samples."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import MAX_LENSING_SCALE
from sirenmdc.errors import UserError
from sirenmdc.io import checked, hdf5
from sirenmdc.io.catalogs import COORDINATES, Draws, Events, Samples, first_fault

_COLUMNS = (*COORDINATES, "log_prior")
_EVENTS_A_WRITE = 64


def write_events(
    path: Path, samples: Iterable[Samples], counts: Array, names: Sequence[str],
    snr: Array | None, attributes: hdf5.Attributes, heard: Array | None = None,
) -> None:  # fmt: skip
    """Stream the events to disk, a few at a time."""
    with hdf5.writing(path, "events", attributes) as file:
        offsets = np.append(0, np.cumsum(counts))
        hdf5.put(file, {"offsets": offsets, "name": np.char.encode(names)})
        hdf5.put(file, {k: v for k, v in {"snr": snr, "heard": heard}.items() if v is not None})
        columns = [hdf5.allocate(file, name, shape=(offsets[-1],), dtype="f4") for name in _COLUMNS]
        firsts = range(0, len(counts), _EVENTS_A_WRITE)
        batches = batched(samples, _EVENTS_A_WRITE, strict=False)
        for first, events in zip(firsts, batches, strict=True):
            promised = counts[first : first + _EVENTS_A_WRITE]
            if not np.array_equal([len(one.draws.log_density) for one in events], promised):
                raise ValueError("the events' samples do not match their counts")
            start, stop = offsets[first], offsets[first + len(events)]
            for index, column in enumerate(columns):
                column[start:stop] = np.concatenate(
                    [one.draws[index] for one in events], dtype="f4"
                )
            for name in events[0].others:  # In double precision, which a time of day needs.
                values = np.concatenate([one.others[name] for one in events])
                file.require_dataset(name, (offsets[-1],), "f8")[start:stop] = values


class EventsFile:
    """Like `Events`, with the samples left on disk.

    With a `count`, it has only the first so many, and their share of the observing time.
    """

    def __init__(self, path: Path, count: int | None = None) -> None:
        with hdf5.reading(path, "events") as file:
            offsets = file["offsets"][:].astype(np.int64)
            if len(offsets) < 2:
                raise UserError(f"{path} holds no events; use a lower S/N cut")
            size = len(checked.columns(path, file, _COLUMNS)[0])
            if offsets[0] != 0 or offsets[-1] != size or np.any(np.diff(offsets) <= 0):
                raise UserError(f"{path}: offsets must rise from 0 to the number of samples")
            self.path, self.offsets = path, offsets[: None if count is None else count + 1]
            share = (len(self.offsets) - 1) / (len(offsets) - 1)
            self.observing_time_yr = share * checked.time(path, file)
            self.snr_cut = checked.number(path, file, "snr_cut")
            self.challenge_id = hdf5.text(file.attrs.get("challenge_id", ""))
            self.lensing_scale = _lensing_scale(path, file)
        # It stays open, so that every part is of one file, even if another takes its name.
        self._file, self._checked = h5py.File(path), set[tuple[int, int]]()
        self._whole_path, self._identity = path.resolve(), _identity(path)

    def __getstate__(self) -> dict[str, Any]:
        """An open file cannot be sent to another process, so that opens it again."""
        return vars(self) | {"_file": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if _identity(self._whole_path) != self._identity:
            raise UserError(f"{self.path} has changed since it was read; load it again")
        self._file = h5py.File(self._whole_path)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def names(self) -> list[str]:
        stored = map(hdf5.text, self._file["name"][: len(self)]) if "name" in self._file else ()
        return list(stored) or [f"event-{index}" for index in range(len(self))]

    def part(self, first: int, stop: int) -> Events:
        rows = slice(self.offsets[first], self.offsets[stop])
        samples = Draws(*(self._file[name].astype("f4")[rows] for name in _COLUMNS))
        offsets = self.offsets[first : stop + 1] - rows.start
        if (first, stop) not in self._checked and (fault := first_fault(samples)):
            event = first + np.searchsorted(offsets, fault[0], side="right") - 1
            called = f" ({self.names[event]})" if "name" in self._file else ""
            raise UserError(f"{self.path}: event {event}{called} has {fault[1]}; mend or remove it")
        self._checked.add((first, stop))
        header = self.observing_time_yr, self.snr_cut, self.challenge_id, self.lensing_scale
        return Events(samples, offsets, *header)


def _lensing_scale(path: Path, file: h5py.File) -> float:
    scale = checked.number(path, file, "lensing_scale") if "lensing_scale" in file.attrs else 0.0
    if not 0 <= scale <= MAX_LENSING_SCALE:
        raise UserError(f"{path}: lensing_scale must be from 0 to {MAX_LENSING_SCALE:g}; mend it")
    return scale


def _identity(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_events(path: Path, count: int | None = None) -> Events:
    file = EventsFile(path, count)
    return file.part(0, len(file))
