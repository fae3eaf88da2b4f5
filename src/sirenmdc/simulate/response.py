"""Everything that is tabulated once for a network. None of it depends on the fiducial values."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sirenmdc.detector.backends import Engine
from sirenmdc.detector.surrogate import Surrogate
from sirenmdc.io import hdf5
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.simulate.stand_ins import StandIns


class Response(NamedTuple):
    surrogate: Surrogate
    snr_density: SnrDensity
    stand_ins: StandIns

    @classmethod
    def build(cls, engine: Engine, model: str = "calibrated", downtime: bool = False) -> Response:
        """Only the calibrated model has stand-ins. Tables for downtime serve any duty cycles."""
        tabulate = SnrDensity.build_for_downtime if downtime else SnrDensity.build
        fisher = engine.fisher_of_each if downtime else engine.fisher
        surrogate, stand_ins = Surrogate.build(engine.network), StandIns(np.empty(0))
        # Side by side, since every other job of a new challenge is waiting for these two.
        with ThreadPoolExecutor(1) as pool:
            density = pool.submit(tabulate, engine.network, surrogate)
            if model == "calibrated":
                stand_ins = StandIns.build(partial(surrogate.snr, engine.network), fisher)
        return cls(surrogate, density.result(), stand_ins)

    def write(self, path: Path, attributes: hdf5.Attributes) -> None:
        with hdf5.writing(path, "response", attributes) as file:
            for name, part in self._asdict().items():
                hdf5.put(file.create_group(name), part._asdict())

    @classmethod
    def read(cls, path: Path) -> Response:
        with hdf5.reading(path, "response") as file:
            return cls(
                hdf5.get(file["surrogate"], Surrogate),
                hdf5.get(file["snr_density"], SnrDensity),
                hdf5.get(file["stand_ins"], StandIns),
            )
