"""The `injections` file: the found injections of a campaign."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import checked, hdf5
from sirenmdc.io.catalogs import COORDINATES, Draws, Injections, first_fault

_COLUMNS = (*COORDINATES, "log_draw_density", "snr")
_CHUNK = 2**22


class NoneFoundError(UserError):
    """The injections are sound, but none of them passes the cut."""


def write_injections(
    path: Path, blocks: Iterable[tuple[Draws, Array]], attributes: hdf5.Attributes
) -> None:
    """Stream blocks of found injections, each with its observed S/N, to disk."""
    with hdf5.writing(path, "injections", attributes) as file:
        columns = [
            hdf5.allocate(file, name, shape=0, maxshape=(None,), chunks=(2**16,), dtype="f4")
            for name in _COLUMNS
        ]
        for found, snr in blocks:
            for column, values in zip(columns, (*found, snr), strict=True):
                start = len(column)
                column.resize(start + len(values), axis=0)
                column[start:] = values.astype(np.float32)


def injection_blocks(path: Path) -> Iterable[tuple[Draws, Array]]:
    with hdf5.reading(path, "injections") as file:
        columns = checked.columns(path, file, _COLUMNS)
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
        total, floor = (
            checked.positive(path, file, "total_generated"),
            checked.number(path, file, "snr_floor"),
        )
        time = checked.time(path, file) if "observing_time_yr" in file.attrs else np.nan
        if total < len(file["snr"]):
            raise UserError(f"{path}: total_generated is less than the number of injections found")
    if not snr_cut >= floor:
        raise UserError(
            f"the events' S/N cut, {snr_cut:g}, is below the floor of {path}, {floor:g}; "
            "raise the cut, or make injections with a lower floor"
        )
    kept = []
    for found, snr in injection_blocks(path):
        rows = np.flatnonzero(snr > snr_cut)
        kept.append(Draws(*(column[rows] for column in found)))
    if not any(len(block.log_density) for block in kept):
        raise NoneFoundError(f"{path}: no injection passes S/N {snr_cut:g}; raise injections.count")
    return Injections(Draws(*map(np.concatenate, zip(*kept, strict=True))), total, time)
