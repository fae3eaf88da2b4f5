"""The `posterior` file: what a fit found, and how far it can be trusted."""

from pathlib import Path
from typing import Any, NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5


class Posterior(NamedTuple):
    """A fit that failed has `converged` false, the reason in `failure`, and no samples."""

    samples: dict[str, Array]  # equal weights
    diagnostics: dict[str, Any]
    attributes: dict[str, Any]

    @property
    def converged(self) -> bool:
        return bool(self.attributes["converged"])

    def write(self, path: Path) -> None:
        with hdf5.writing(path, "posterior", self.attributes) as file:
            hdf5.put(file.create_group("samples"), self.samples)
            hdf5.put(file.create_group("diagnostics"), self.diagnostics)

    @classmethod
    def read(cls, source: Path | bytes) -> "Posterior":
        with hdf5.reading(source, "posterior") as file:
            samples, diagnostics = (
                {name: dataset[()] for name, dataset in file[group].items()}
                for group in ("samples", "diagnostics")
            )
            return cls(samples, diagnostics, dict(file.attrs))
