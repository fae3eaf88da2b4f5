"""Everything that is tabulated once for a network. None of it depends on the fiducial values."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from sirenmdc.detector import engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.surrogate import Surrogate
from sirenmdc.io import hdf5
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.simulate.stand_ins import StandIns


class Response(NamedTuple):
    network: str
    surrogate: Surrogate
    snr_density: SnrDensity
    stand_ins: StandIns

    @classmethod
    def build(cls, name: str) -> "Response":
        network = NETWORKS[name]
        surrogate = Surrogate.build(network)
        stand_ins = StandIns.build(partial(surrogate.snr, network), partial(engine.fisher, network))
        return cls(name, surrogate, SnrDensity.build(network, surrogate), stand_ins)

    def write(self, path: Path) -> None:
        with hdf5.writing(path, "response", {"network": self.network}) as file:
            for name in self._fields[1:]:
                hdf5.put(file.create_group(name), getattr(self, name)._asdict())

    @classmethod
    def read(cls, path: Path) -> "Response":
        with hdf5.reading(path, "response") as file:
            return cls(
                file.attrs["network"],
                hdf5.get(file["surrogate"], Surrogate),
                hdf5.get(file["snr_density"], SnrDensity),
                hdf5.get(file["stand_ins"], StandIns),
            )
