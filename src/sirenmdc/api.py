"""The documented Python interface: likelihoods for notebooks, and the bases of users' models."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sirenmdc.arrays import Array, namespace
from sirenmdc.choices import Method
from sirenmdc.errors import UserError
from sirenmdc.io import catalogs
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.io.consistency import check_distinct, check_pair, numbered
from sirenmdc.io.events import EventsFile
from sirenmdc.io.injections import read_injections
from sirenmdc.models.component import parameter, smooth_vector, vector
from sirenmdc.models.expansion import Expansion, FlatLCDM
from sirenmdc.models.mass import Mass, SmoothedMass
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.models.power_law_peak import PowerLawPeak
from sirenmdc.models.propagation import Propagation
from sirenmdc.models.rate import Madau, Rate
from sirenmdc.models.registry import STANDARD, Model
from sirenmdc.models.splines import Spline
from sirenmdc.report.results import Posterior

if TYPE_CHECKING:
    from sirenmdc.inference.likelihood.mc import Estimate

__all__ = [
    "PAPER_LIKE",
    "Expansion",
    "FlatLCDM",
    "Likelihood",
    "Madau",
    "Mass",
    "Model",
    "Population",
    "Posterior",
    "PowerLawPeak",
    "Propagation",
    "Rate",
    "SmoothedMass",
    "Spline",
    "UserError",
    "namespace",
    "parameter",
    "smooth_vector",
    "vector",
]

Points = Mapping[str, Any] | Array
"""Values or arrays by name; or a row, or rows, in the order of `Likelihood.names`."""


class Likelihood:
    """ln L of the hyperparameters on every sample and injection, by `mc` or `kde`."""

    def __init__(
        self, events: Events | EventsFile, injections: Injections, method: str, model: Model,
        memory_gb: float = np.inf,
    ) -> None:  # fmt: skip
        from sirenmdc.inference.likelihood.estimators import ESTIMATORS

        if method not in list(Method):
            raise UserError(f"there is no method {method!r}; choose from {', '.join(Method)}")
        try:
            self.method, self.model, self.names = method, model, model.names
        except ValueError as error:
            raise UserError(str(error)) from None
        self._event_names = getattr(events, "names", None) or numbered(len(events.offsets) - 1)
        self._full = ESTIMATORS[method].of(events, injections, model=model, memory_gb=memory_gb)

    @classmethod
    def from_files(
        cls, events: str | PathLike, injections: str | PathLike, method: str = "mc",
        model: Model = STANDARD, memory_gb: float = 8.0,
    ) -> "Likelihood":  # fmt: skip
        stored = EventsFile(Path(events))
        found = read_injections(Path(injections), stored.snr_cut)
        check_pair(stored, Path(injections))
        return cls(stored, found, method, model, memory_gb)

    @classmethod
    def from_arrays(
        cls, events: Sequence[Mapping[str, Array]], injections: Mapping[str, Array],
        total_generated: float, observing_time_yr: float, method: str = "mc",
        model: Model = STANDARD,
    ) -> "Likelihood":  # fmt: skip
        """Each event, and the found injections, has the datasets of its file as its keys."""
        samples = [_draws(one, "log_prior", f"event {i}") for i, one in enumerate(events)]
        found = _draws(injections, "log_draw_density", "the injections")
        if not (samples and total_generated >= len(found[0]) and 0 < observing_time_yr < np.inf):
            raise UserError("give some events, a positive time, and no fewer generated than found")
        check_distinct(samples, numbered(len(samples)))
        offsets = np.cumsum([0, *(len(one[0]) for one in samples)])
        whole = Events(Draws(*np.hstack(samples)), offsets, observing_time_yr, 0.0)
        return cls(whole, Injections(found, total_generated), method, model)

    def __call__(self, points: Points) -> Array:
        """-inf outside the model's range, and where the injections fail their guard."""
        rows, is_one = self._rows(points)
        inside, result = self._inside(rows).all(axis=1), np.full(len(rows), -np.inf)
        if inside.any():
            estimate = self.estimate(rows[inside])
            result[inside] = np.where(estimate.passes_guards, estimate.log_likelihood, -np.inf)
        return float(result[0]) if is_one else result

    def estimate(self, points: Points) -> "Estimate":
        """The columns of `sirenmdc loglike`, with one value for each point."""
        rows = self._rows(points)[0]
        if self.method == Method.LATENT:
            raise UserError("latent never evaluates its event integrals; use mc or kde, or `fit`")
        for column in np.flatnonzero(~self._inside(rows).all(axis=0)):
            low, high = self.model.parameters[self.names[column]].valid
            raise UserError(f"keep {self.names[column]} in {low:g} to {high:g}")
        return self._full(rows)

    def fit(self, priors: Mapping[str, Any] = {}, seed: int = 0, **options: Any) -> Posterior:
        """`priors` and the options are as under `priors` and `fit` in a config."""
        from sirenmdc.config.fits import FitSettings
        from sirenmdc.inference.checkpoints import Run
        from sirenmdc.inference.target import FitError
        from sirenmdc.pipeline.steps.fit import assessed_fit, attributes_in_memory

        settings = FitSettings.given(self.method, self.model, dict(priors), options, seed)
        try:
            posterior = assessed_fit(self._full, settings, Run.start(seed), self._event_names)
        except (FitError, np.linalg.LinAlgError) as error:
            raise UserError(f"the fit failed: {error}") from None
        return Posterior(*posterior._replace(attributes=attributes_in_memory(settings)))

    def _rows(self, points: Points) -> tuple[Array, bool]:
        if hasattr(points, "keys"):
            if odd := set(points.keys()) ^ set(self.names):
                raise UserError(f"{', '.join(sorted(odd))}: give exactly {', '.join(self.names)}")
            points = np.stack(np.broadcast_arrays(*(points[name] for name in self.names)), axis=-1)
        rows = np.asarray(points, float)
        if rows.ndim not in (1, 2) or rows.shape[-1] != len(self.names):
            raise UserError(f"give a row, or rows, of {', '.join(self.names)}")
        return np.atleast_2d(rows), rows.ndim == 1

    def _inside(self, rows: Array) -> Array:
        low, high = np.array([one.valid for one in self.model.parameters.values()]).T
        return (rows >= low) & (rows <= high)


def _draws(columns: Mapping[str, Array], density: str, called: str) -> Draws:
    names = *catalogs.COORDINATES, density
    try:
        table = np.array([columns[name] for name in names], np.float32)
    except (KeyError, ValueError):
        table = np.empty(0, np.float32)
    if table.ndim != 2 or not table.size:
        raise UserError(f"{called}: give {', '.join(names)} as arrays of one length")
    if fault := catalogs.first_fault(Draws(*table)):
        raise UserError(f"{called}: row {fault[0]} has {fault[1]}; mend or remove it")
    return Draws(*table)
