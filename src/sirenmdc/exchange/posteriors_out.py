"""A posterior, as other tools read it."""

from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from sirenmdc import __version__
from sirenmdc.arrays import Array
from sirenmdc.choices import Results
from sirenmdc.io.hdf5 import UNITS
from sirenmdc.models.registry import KNOWN_PARAMETERS


def _csv(samples: dict[str, Array], path: Path) -> None:
    table = np.column_stack(list(samples.values()))
    np.savetxt(path, table, "%.17g", ",", header=",".join(samples), comments="")


def _popsummary(samples: dict[str, Array], path: Path) -> None:
    symbols = (KNOWN_PARAMETERS[k].symbol if k in KNOWN_PARAMETERS else k for k in samples)
    with h5py.File(path, "w") as file:
        file["posterior/hyperparameter_samples"] = np.column_stack(list(samples.values()))
        file.create_group("prior")
        file.attrs["hyperparameters"] = list(samples)
        file.attrs["hyperparameter_units"] = [UNITS.get(name, "") for name in samples]
        file.attrs["hyperparameter_latex_labels"] = [f"${symbol}$" for symbol in symbols]
        file.attrs["references"] = [f"sirenmdc {__version__}"]


def _arviz(samples: dict[str, Array], path: Path) -> None:
    """As one chain, since reweighting has mixed the sampler's."""
    import h5netcdf

    count = len(next(iter(samples.values())))
    with h5netcdf.File(path, "w") as file:
        group = file.create_group("posterior")
        group.attrs.update(inference_library="sirenmdc", inference_library_version=__version__)
        group.dimensions = {"chain": 1, "draw": count}
        for name, size in ("chain", 1), ("draw", count):
            group.create_variable(name, (name,), data=np.arange(size))
        for name, column in samples.items():
            variable = group.create_variable(name, ("chain", "draw"), data=column[None])
            variable.attrs.update({"units": UNITS[name]} if name in UNITS else {})


WRITERS: dict[str, Callable[[dict[str, Array], Path], None]] = {
    Results.CSV: _csv,
    Results.POPSUMMARY: _popsummary,
    Results.ARVIZ: _arviz,
}
