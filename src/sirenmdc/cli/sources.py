"""Commands on a table of sources."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sirenmdc import caches
from sirenmdc.choices import Backend
from sirenmdc.cli.analysis import Output
from sirenmdc.errors import UserError
from sirenmdc.io.files import check_output, sha256
from sirenmdc.pipeline.runtime.devices import announce

if TYPE_CHECKING:
    from sirenmdc.detector.backends import Engine
    from sirenmdc.detector.source import Sources
    from sirenmdc.io.tables import Table

_MAX_DAYS = 11_000
"""Sidereal days in the longest observing time, 30 years."""

SourcesFile = Annotated[Path, Argument(metavar="SOURCES.csv")]
BackendOption = Annotated[
    Backend | None, Option(case_sensitive=False, help="The waveform engine; by default jax.")
]
NetworkOption = Annotated[
    Path | None, Option(help="A config whose network to use; by default the two-L ET.")
]


def snr(
    sources: SourcesFile, out: Output, backend: BackendOption = None, config: NetworkOption = None
) -> None:
    """Add each source's S/N to a table."""
    table, rows = _read(sources, out)
    engine, settings = _engine(backend, config)
    table.write(out, {"snr": engine.snr(rows)}, keep=True)
    announce("snr", settings["snr.backend"])


def fisher(
    sources: SourcesFile, out: Output, backend: BackendOption = None, config: NetworkOption = None
) -> None:
    """Compute each source's Fisher matrix, in GWFAST's parameters."""
    from sirenmdc.detector.source import GWFAST_PARAMETERS, gwfast_jacobian
    from sirenmdc.io import hdf5

    table, rows = _read(sources, out)
    table.require(rows.delta > 1e-6, "eta has no Fisher matrix at equal masses; make them differ")
    engine, settings = _engine(backend, config)
    matrices = engine.fisher(rows) * gwfast_jacobian(rows)
    attributes = {"settings": settings, "inputs": {"sources": sha256(sources)}}
    with hdf5.writing(out, "fisher", attributes) as file:
        dataset = hdf5.allocate(file, "fisher", data=matrices)
        dataset.attrs["parameters"] = " ".join(GWFAST_PARAMETERS)
    announce("fisher", settings["snr.backend"])


def _engine(backend: Backend | None, config_file: Path | None) -> tuple[Engine, dict[str, Any]]:
    from sirenmdc.config.loading import load
    from sirenmdc.detector.backends import Engine

    caches.keep_programs()
    config = load(config_file)
    name = backend.value if backend else config.snr.backend
    settings = {"network": config.response()["network"], "snr.backend": name}
    return Engine.of(name, config.detectors), settings


def _read(path: Path, out: Path) -> tuple[Table, Sources]:
    import numpy as np

    from sirenmdc.detector.source import Sources
    from sirenmdc.io.catalogs import seem_in_mpc
    from sirenmdc.io.tables import Table

    check_output(out, path)
    table = Table(path, Sources._fields)
    rows = Sources(**table.numbers)
    table.require(rows.mass_2_det >= 0.1, "mass_2_det must be at least 0.1 solar masses")
    table.require(rows.mass_1_det >= rows.mass_2_det, "mass_2_det is above mass_1_det; swap them")
    table.require(rows.mass_1_det <= 1000 * rows.mass_2_det, "keep the mass ratio within 1000")
    table.require(rows.luminosity_distance > 0, "luminosity_distance must be positive, in Gpc")
    table.require(rows.mass_1_det <= 1e10, "give mass_1_det in solar masses")
    if seem_in_mpc(rows.mass_2_det, rows.luminosity_distance):
        raise UserError(
            f"{path}: luminosity_distance is about {np.median(rows.luminosity_distance):.4g}, "
            "which for these masses must be in Mpc; give it in Gpc"
        )
    table.require(
        abs(rows.tcoal) <= _MAX_DAYS,
        "tcoal is too large for a time in days, and may be GPS seconds; "
        "give the Greenwich mean sidereal time in days, from 0 to 1",
    )
    for name in "theta", "iota":
        angle = table.numbers[name]
        table.require((angle >= 0) & (angle <= np.pi + 1e-3), f"give {name} in radians, 0 to pi")
    for name in "phi", "psi", "phase":
        table.require(abs(table.numbers[name]) <= 2 * np.pi + 1e-3, f"give {name} in radians")
    for name in "chi_1", "chi_2":
        table.require(abs(table.numbers[name]) <= 1, f"keep {name} between -1 and 1")
    return table, rows
