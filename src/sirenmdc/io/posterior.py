"""The `posterior` file: what a fit found, and how far it can be trusted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.io import hdf5
from sirenmdc.io.documents import parse_json
from sirenmdc.io.limits import check_posterior_size

_GROUPS = ("samples", "diagnostics", "events", "predictive", "curves")


class Posterior(NamedTuple):
    """A fit that failed has `converged` false, the reason in `failure`, and no samples."""

    samples: dict[str, Array]  # equal weights
    diagnostics: dict[str, Any]
    events: dict[str, Array]  # this group and the next are optional
    predictive: dict[str, Array]
    attributes: dict[str, Any]
    curves: Mapping[str, Array] = {}  # of a user's own model, which a reader may not have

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
        """Its team if it is an entry, its method, and its variant if it is one."""
        return "-".join(filter(None, [self.team, self.attributes["method"], self.variant]))

    @property
    def team(self) -> str | None:
        return self.attributes.get("team") or None

    @property
    def model(self) -> dict[str, str]:
        """The names of its model's parts; those that are missing are the standard ones."""
        return parse_json(self.attributes.get("model", "{}"), "a posterior's model")

    def write(self, path: Path) -> None:
        with hdf5.writing(path, "posterior", self.attributes) as file:
            for name in [*_GROUPS[:-1], *["curves"] * bool(self.curves)]:
                hdf5.put(file.create_group(name, track_order=True), getattr(self, name))

    @classmethod
    def read(cls, source: Path | str | bytes, called: str = "") -> Posterior:
        source = Path(source) if isinstance(source, str) else source
        with hdf5.reading(source, "posterior", called) as file:
            for column in file["samples"].values():
                check_posterior_size(column.size, called or file.filename)
            groups = file["samples"], file["diagnostics"], *(file.get(k, {}) for k in _GROUPS[2:])
            samples, diagnostics, events, predictive, curves = (
                {name: dataset[()] for name, dataset in group.items()} for group in groups
            )
            return cls(samples, diagnostics, events, predictive, dict(file.attrs), curves)
