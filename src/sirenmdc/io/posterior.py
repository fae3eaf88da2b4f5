"""The `posterior` file: what a fit found, and how far it can be trusted."""

from pathlib import Path
from typing import Any, NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5


class Posterior(NamedTuple):
    """A fit that failed has `converged` false, the reason in `failure`, and no samples."""

    samples: dict[str, Array]  # equal weights
    diagnostics: dict[str, Any]
    events: dict[str, Array]  # this group and the next are optional
    predictive: dict[str, Array]
    attributes: dict[str, Any]

    @property
    def converged(self) -> bool:
        return bool(self.attributes["converged"])

    @property
    def snr_cut(self) -> float:
        return float(self.attributes["snr_cut"])

    @property
    def variant(self) -> str | None:
        return self.attributes.get("variant") or None

    @property
    def name(self) -> str:
        """Its method, and its variant if it is one."""
        return "-".join(filter(None, [self.attributes["method"], self.variant]))

    def write(self, path: Path) -> None:
        with hdf5.writing(path, "posterior", self.attributes) as file:
            for name in self._fields[:-1]:
                hdf5.put(file.create_group(name), getattr(self, name))

    @classmethod
    def read(cls, source: Path | bytes, called: str = "") -> "Posterior":
        with hdf5.reading(source, "posterior", called) as file:
            groups = (
                file["samples"],
                file["diagnostics"],
                *(file.get(k, {}) for k in cls._fields[2:4]),
            )
            samples, diagnostics, events, predictive = (
                {name: dataset[()] for name, dataset in group.items()} for group in groups
            )
            return cls(samples, diagnostics, events, predictive, dict(file.attrs))
