"""A catalogue and its found injections, as other pipelines read them.

The injections come with the observing time that a fit would use.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Pipeline
from sirenmdc.exchange.cosmologies import PLANCK15
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.io.events import EventsFile
from sirenmdc.io.files import replacing, write_bytes

_EVENTS_AT_ONCE = 256
_ICAROGW_NEAREST_GPC = 1e-3
"""icarogw raises an error for any distance below its grid, which starts at z = 1e-6.

Nearer injections stand for a billionth of the volume within 1 Gpc, so leaving them out of the
found ones, and keeping the total, changes no result.
"""


def _icarogw(events: EventsFile, injections: Injections, snr: Array, folder: Path) -> None:
    """It has no file format, so these hold its constructors' arguments, in Mpc."""

    def put(group: h5py.Group, draws: Draws) -> None:
        group["mass_1"], group["mass_2"] = draws[:2]
        group["luminosity_distance"] = 1000 * draws.luminosity_distance
        group["prior"] = np.exp(draws.log_density) / 1000

    with _hdf5(folder / "events.h5", events) as file:
        file.attrs["distance_unit"] = "Mpc"
        for name, draws in zip(_names(events), _each(events), strict=True):
            put(file.create_group(name), draws)
    with _hdf5(folder / "injections.h5", events) as file:
        file.attrs["ntotal"] = injections.total_generated
        file.attrs["Tobs"] = injections.observing_time_yr
        on_grid = injections.found.luminosity_distance >= _ICAROGW_NEAREST_GPC
        put(file, _double(Draws(*(column[on_grid] for column in injections.found))))


def _chimera(events: EventsFile, injections: Injections, snr: Array, folder: Path) -> None:
    shape = len(events), int(np.diff(events.offsets).max())
    with _hdf5(folder / "events.h5", events) as file:
        file.attrs["observing_time_yr"] = injections.observing_time_yr
        file["properties/gwnames"] = np.char.encode(_names(events))
        names = "m1det", "m2det", "dL", "pe_prior"
        arrays = [file.create_dataset(f"posteriors/{k}", shape, "f8") for k in names]
        for first, part in _parts(events):
            rows = [_filled_with_repeats(draws, shape[1]) for draws in part]
            for array, block in zip(arrays, zip(*rows, strict=True), strict=True):
                array[first : first + len(rows)] = block
    mass_1, mass_2, distance, log_density = _double(injections.found)
    # Its loader wants source-frame values, though it then uses only their detector-frame products.
    z = PLANCK15.redshift(distance)
    with _hdf5(folder / "injections.h5", events) as file:
        file.attrs.update(total_generated=injections.total_generated, density_frame="detector")
        file.update(m1det=mass_1, m2det=mass_2, dL=distance, log_p_draw_nospin=log_density)
        file.update(m1src=mass_1 / (1 + z), m2src=mass_2 / (1 + z), z=z, SNR_net=snr)


def _pymcpop(events: EventsFile, injections: Injections, snr: Array, folder: Path) -> None:
    """A short event is filled up with NaN."""
    shape = len(events), int(np.diff(events.offsets).max())
    names = "m1d_samples", "m2d_samples", "dL_samples", "dL_PE_prior"
    with ExitStack() as stack:
        paths = (stack.enter_context(replacing(folder / f"events_{k}.npy")) for k in names)
        arrays = [np.lib.format.open_memmap(path, "w+", "f8", shape) for path in paths]
        for row, (*coordinates, log_prior) in enumerate(_each(events)):
            for array, values in zip(arrays, [*coordinates, np.exp(log_prior)], strict=True):
                array[row] = np.pad(values, (0, shape[1] - len(values)), constant_values=np.nan)
        for array in arrays:
            array.flush()
    write_bytes(folder / "events_allNames.txt", "\n".join([*_names(events), ""]).encode())
    write_bytes(
        folder / "injections_Tobs.txt",
        f"{injections.observing_time_yr}\n".encode(),
    )
    found: Any = *_double(injections.found), injections.total_generated
    for name, values in zip(("m1d", "m2d", "dL", "log_p_draw", "Ngen"), found, strict=True):
        with replacing(folder / f"injections_{name}.npy") as partial, partial.open("wb") as stream:
            np.save(stream, values)


WRITERS: dict[str, Callable[[EventsFile, Injections, Array, Path], None]] = {
    Pipeline.ICAROGW: _icarogw,
    Pipeline.CHIMERA: _chimera,
    Pipeline.PYMCPOP: _pymcpop,
}


def note_lensing(events: EventsFile, folder: Path) -> str | None:
    """Leave a note beside the files of a lensed catalogue, and return its text."""
    path = folder / "LENSED.txt"
    if not events.lensing_scale:
        path.unlink(missing_ok=True)
        return None
    note = (
        "these files are lensed: their distances are the apparent ones, dL / sqrt(mu), and a fit "
        "must allow for that. mu is lognormal with mean 1, and sigma(ln mu) = "
        f"2 x {0.066 * events.lensing_scale:g} [(1 - (1+z)^-0.25) / 0.25]^1.8"
    )
    write_bytes(path, f"{note}\n".encode())
    return note


@contextmanager
def _hdf5(path: Path, events: EventsFile) -> Iterator[h5py.File]:
    with replacing(path) as partial, h5py.File(partial, "w", track_order=True) as file:
        if events.lensing_scale:
            file.attrs["lensing_scale"] = events.lensing_scale
        yield file


def _names(events: EventsFile) -> list[str]:
    """Distinct, and fit for a group's name or a word in a list."""
    names = ["_".join(name.replace("/", " ").split()) for name in events.names]
    return names if len(set(names)) == len(names) else [f"{k}-{i}" for i, k in enumerate(names)]


def _parts(events: EventsFile) -> Iterator[tuple[int, list[Draws]]]:
    """A few events at a time, and the index of the first."""
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        part = events.part(first, min(first + _EVENTS_AT_ONCE, len(events)))
        yield first, [_double(part.part(i, i + 1).samples) for i in range(len(part.offsets) - 1)]


def _each(events: EventsFile) -> Iterator[Draws]:
    return (draws for _, part in _parts(events) for draws in part)


def _filled_with_repeats(draws: Draws, size: int) -> list[Array]:
    """The coordinates, and a prior that leaves the repeats no weight."""
    count, prior = len(draws.log_density), np.full(size, np.inf)
    prior[:count] = np.exp(draws.log_density) * count / size
    return [*(np.resize(values, size) for values in draws.coordinates), prior]


def _double(draws: Draws) -> Draws:
    return Draws(*(column.astype(float) for column in draws))
