"""What the envelope holds: an HDF5 file of kind `truth`, only ever built in memory."""

from collections.abc import Mapping
from io import BytesIO
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5
from sirenmdc.models.parameters import ordered


class Truth(NamedTuple):
    values: dict[str, float]
    source_count: int
    seed: bytes
    salt: bytes  # so that the public hash of this file cannot be searched for
    sources: dict[str, Array]
    curves: Mapping[str, Array] = {}  # of a user's own model, which the custodian does not have

    def to_bytes(self, ceiling: int) -> bytes:
        """The source table is padded to `ceiling` rows, so that the size says nothing."""
        buffer = BytesIO()
        with hdf5.writing(buffer, "truth", {"source_count": self.source_count}) as file:
            hdf5.put(file.create_group("fiducial"), self.values)
            hdf5.put(file, {name: np.void(getattr(self, name)) for name in ("seed", "salt")})
            padded = {
                name: np.pad(column, [(0, ceiling - len(column))] + [(0, 0)] * (column.ndim - 1))
                for name, column in self.sources.items()
            }
            hdf5.put(file.create_group("sources"), padded)
            if self.curves:
                hdf5.put(file.create_group("curves"), self.curves)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Truth:
        with hdf5.reading(data, "truth") as file:
            count = int(file.attrs["source_count"])
            return cls(
                {name: float(file["fiducial"][name][()]) for name in ordered(file["fiducial"])},
                count,
                file["seed"][()].tobytes(),
                file["salt"][()].tobytes(),
                {name: column[:count] for name, column in file["sources"].items()},
                {name: curve[()] for name, curve in file.get("curves", {}).items()},
            )
