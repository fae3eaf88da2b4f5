"""GWInferno's catalogues, as its `preprocess/data_collection.py` writes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.exchange.containers import Tree
from sirenmdc.exchange.cosmologies import PLANCK15
from sirenmdc.io.hdf5 import text
from sirenmdc.io.weights import WEIGHT_NAMES


def events(tree: Tree) -> Iterator[tuple[str, dict[str, Array]]]:
    """Yield each event's name, and its columns in the detector frame and in Gpc.

    The file has one (event, param, sample) array, or else a (param, sample) array for each event.
    """
    parameters = _labels(tree["param"])
    if "posteriors" in tree:
        arrays: Any = zip(_labels(tree["event"]), tree["posteriors"], strict=True)
    else:
        arrays = (
            (name, tree[name]) for name in tree if name != "param" and np.ndim(tree[name]) == 2
        )
    for name, rows in arrays:
        yield name, _in_detector_frame(dict(zip(parameters, np.asarray(rows, float), strict=True)))


def _labels(variable: Any) -> list[str]:
    """NetCDF-3 stores each string as a row of letters."""
    return [text(b"".join(row) if np.ndim(row) else row) for row in variable]


def _in_detector_frame(given: dict[str, Array]) -> dict[str, Array]:
    """Its prior is per unit z and source-frame m1, and q if the file has it, or else m2."""
    z, mass_1 = given["redshift"], given["mass_1"]
    mass_2 = given["mass_2"] if "mass_2" in given else mass_1 * given["mass_ratio"]
    distance = PLANCK15.luminosity_distance(z)
    columns = {"mass_1": mass_1 * (1 + z), "mass_2": mass_2 * (1 + z), "dL": distance}
    # With chi_eff the prior has factors of the component spins, which the file no longer holds.
    if "prior" in given and ("chi_eff" not in given or "a_1" in given):
        jacobian = (1 + z) ** 2 * PLANCK15.distance_slope(z, distance)
        columns["prior"] = given["prior"] / (jacobian * (mass_1 if "mass_ratio" in given else 1))
    return columns | {name: row for name, row in given.items() if name.lower() in WEIGHT_NAMES}
