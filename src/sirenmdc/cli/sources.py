"""Commands on a table of sources."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sirenmdc.cli.analysis import Output
from sirenmdc.io.files import check_output

if TYPE_CHECKING:
    from sirenmdc.detector.source import Sources
    from sirenmdc.io.tables import Table


class Backend(StrEnum):
    JAX = "jax"


SourcesFile = Annotated[Path, Argument(metavar="SOURCES.csv")]
BackendOption = Annotated[Backend, Option(case_sensitive=False, help="The waveform engine.")]
_NETWORK = "et-2l"


def snr(sources: SourcesFile, out: Output, backend: BackendOption = Backend.JAX) -> None:
    """Add each source's S/N in the two-L Einstein Telescope to a table."""
    table, rows = _read(sources, out)

    from sirenmdc.detector import engine
    from sirenmdc.detector.network import NETWORKS

    table.write(out, {"snr": engine.snr(NETWORKS[_NETWORK], rows)}, keep=True)


def fisher(sources: SourcesFile, out: Output, backend: BackendOption = Backend.JAX) -> None:
    """Compute each source's Fisher matrix, in GWFAST's parameters."""
    table, rows = _read(sources, out)
    table.require(rows.delta > 1e-6, "eta has no Fisher matrix at equal masses; make them differ")

    from sirenmdc.detector import engine
    from sirenmdc.detector.network import NETWORKS
    from sirenmdc.io import hdf5
    from sirenmdc.io.files import sha256

    matrices = engine.in_gwfast_parameters(engine.fisher(NETWORKS[_NETWORK], rows), rows)
    settings = {"network": _NETWORK, "snr.backend": backend.value}
    attributes = {"settings": settings, "inputs": {"sources": sha256(sources)}}
    with hdf5.writing(out, "fisher", attributes) as file:
        hdf5.allocate(file, "fisher", data=matrices).attrs["parameters"] = engine.GWFAST_PARAMETERS


def _read(path: Path, out: Path) -> tuple["Table", "Sources"]:
    import numpy as np

    from sirenmdc.detector.source import Sources
    from sirenmdc.io.tables import Table

    check_output(out, path)
    table = Table(path, Sources._fields)
    rows = Sources(**table.numbers)
    table.require(rows.mass_2_det >= 0.1, "mass_2_det must be at least 0.1 solar masses")
    table.require(rows.mass_1_det >= rows.mass_2_det, "mass_2_det is above mass_1_det; swap them")
    table.require(rows.mass_1_det <= 1000 * rows.mass_2_det, "keep the mass ratio within 1000")
    table.require(rows.luminosity_distance > 0, "luminosity_distance must be positive, in Gpc")
    for name in "theta", "iota":
        angle = table.numbers[name]
        table.require((angle >= 0) & (angle <= np.pi + 1e-3), f"give {name} in radians, 0 to pi")
    for name in "phi", "psi", "phase":
        table.require(abs(table.numbers[name]) <= 2 * np.pi + 1e-3, f"give {name} in radians")
    for name in "chi_1", "chi_2":
        table.require(abs(table.numbers[name]) <= 1, f"keep {name} between -1 and 1")
    return table, rows
