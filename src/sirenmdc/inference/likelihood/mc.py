"""The Monte Carlo estimator: Eq. 1, 6 and 7 of the study, with the guards of Eq. 14 and 16."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple, Self

import jax
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.sums_jax import JaxSums
from sirenmdc.inference.kernels.sums_numba import NumbaSums
from sirenmdc.inference.likelihood.blocks import Blocks, held_samples
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import BATCH, Grid, Tables, build_tables
from sirenmdc.io.catalogs import Events, Injections, observing_time
from sirenmdc.io.events import EventsFile
from sirenmdc.models.registry import STANDARD, Model

FULL_TABLE = 4096
INJECTIONS_PER_EVENT = 5
PASS = 2 * BATCH
"""Points for each pass over the events, which may have to be read from disk."""

Kernel = Literal["numba", "jax"]


def side_by_side(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)


class Estimate(NamedTuple):
    """One value for each hyperparameter point."""

    log_likelihood: Array  # guards not applied
    n_expected: Array
    n_eff_injections: Array
    min_n_eff_event: Array
    passes_guards: Array  # the injections' guard; that on each event is by default a diagnostic

    @classmethod
    def join(cls, parts: Iterable["Estimate"]) -> "Estimate":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class MonteCarlo:
    """ln L = -N_exp + sum_i ln(T mean_k[rate / prior]), N_exp = T mean_j[rate / draw density].

    Its methods take rows of hyperparameters, in the order of the model's names.
    """

    min_samples_per_event = 20

    def __init__(
        self,
        events: Blocks,
        injections: Nodes,
        observing_time_yr: float,
        total_generated: float,
        model: Model = STANDARD,
        table_size: int = FULL_TABLE,
        floor: Array = 0.0,
        kernel: Kernel | None = None,
    ) -> None:
        """`floor` is added to each event's sum, per unit of the injections': for proposals only."""
        self.events, self.injections = events, injections
        self.observing_time_yr, self.total_generated = observing_time_yr, total_generated
        self.kernel: Kernel = kernel or ("numba" if jax.default_backend() == "cpu" else "jax")
        both = np.array(events.log_distance_range), injections.log_distance
        low, high = min(float(x.min()) for x in both), max(float(x.max()) for x in both)
        self.grid = Grid(low, high, table_size, model)
        self._floor = floor

    @classmethod
    def of(
        cls,
        events: Events | EventsFile,
        injections: Injections,
        kernel: Kernel | None = None,
        *,
        model: Model = STANDARD,
        memory_gb: float = np.inf,
    ) -> Self:
        """The estimator on every sample and injection. Samples past the memory stream from disk."""
        found = Nodes.of_injections(injections).sorted_subset(np.array([0]))
        blocks = Blocks.of(events, held_samples(memory_gb, len(events.offsets) - 1, found.size))
        time = observing_time(events.observing_time_yr, injections)
        return cls(blocks, found, time, injections.total_generated, model, kernel=kernel)

    @property
    def n_events(self) -> int:
        return len(self.events.log_scale)

    @property
    def size(self) -> int:
        return self.events.size + self.injections.size

    def __call__(self, points: Array) -> Estimate:
        return Estimate.join(self._estimate(*batch) for batch in self.batches(points))

    def selection(self, points: Array) -> Estimate:
        """The estimate without the events' terms."""
        return Estimate.join(self._selection(tables)[0] for _, tables in self.batches(points))

    def event_terms(self, points: Array) -> Array:
        """(point, event): ln(T I_i)."""
        integrals = np.concatenate([self._integrals(*batch)[0] for batch in self.batches(points)])
        with np.errstate(divide="ignore"):
            return np.log(self.observing_time_yr * integrals) + self.events.log_scale

    def batches(self, points: Array) -> Iterator[tuple[Array, Tables]]:
        for start in range(0, len(points), PASS):
            batch = points[start : start + PASS]
            yield batch, build_tables(batch, self.grid)

    @property
    def sums(self) -> Callable[[Nodes], NumbaSums | JaxSums]:
        return NumbaSums if self.kernel == "numba" else JaxSums

    @cached_property
    def injection_sums(self) -> NumbaSums | JaxSums:
        return self.sums(self.injections)

    def _integrals(self, points: Array, tables: Tables) -> tuple[Array, Array, Array]:
        """(point, event): I_i, and the sum and the sum of squares of the weights behind it."""
        total, square = side_by_side([sums(tables) for sums in self.events.each(self.sums)])
        return total, total, square

    def _selection(self, tables: Tables) -> tuple[Estimate, Array]:
        found, squares = self.injection_sums(tables)[..., 0]
        count = self.observing_time_yr * found * np.exp(self.injections.log_scale)
        variance = np.maximum(squares - found**2 / self.total_generated, 0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            effective = np.where(found > 0, found**2 / variance, 0)
        passes = effective > INJECTIONS_PER_EVENT * self.n_events
        return Estimate(-count, count, effective, np.full(len(count), np.inf), passes), found

    def _estimate(self, points: Array, tables: Tables) -> Estimate:
        estimate, found = self._selection(tables)
        integral, total, square = self._integrals(points, tables)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            log_terms = np.log(integral + self._floor * found[:, None]).sum(axis=1)
            effective = np.nan_to_num((total**2 / square).min(axis=1), posinf=1)
        log_scale = self.events.log_scale.sum() + self.n_events * np.log(self.observing_time_yr)
        log_likelihood = estimate.log_likelihood + log_terms + log_scale
        return estimate._replace(log_likelihood=log_likelihood, min_n_eff_event=effective)
