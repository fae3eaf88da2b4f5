"""The `bench` file: what each method costs against the number of events."""

from pathlib import Path
from typing import NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5

FILE_NAME = "bench.h5"


class Bench(NamedTuple):
    """One row for each method and size."""

    method: Array
    n_events: Array
    call_s: Array  # on every sample and injection; for latent, one gradient
    fit_s: Array  # this and the last are NaN if the fit failed
    peak_gb: Array

    def write(self, path: Path, attributes: hdf5.Attributes) -> None:
        with hdf5.writing(path, "bench", attributes) as file:
            hdf5.put(file, self._replace(method=self.method.astype("S"))._asdict())

    @classmethod
    def read(cls, source: Path | bytes) -> Bench:
        with hdf5.reading(source, "bench") as file:
            bench = hdf5.get(file, cls)
            return bench._replace(method=bench.method.astype(str))
