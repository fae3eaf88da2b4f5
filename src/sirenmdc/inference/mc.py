"""The Monte Carlo estimator: Eq. 1, 6 and 7 of the study, with the guards of Eq. 14 and 16."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import jax
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.sums_jax import JaxSums
from sirenmdc.inference.sums_numba import NumbaSums
from sirenmdc.inference.tables import BATCH, Grid, build_tables
from sirenmdc.io.catalogs import Events, Injections

FULL_TABLE = 4096
INJECTIONS_PER_EVENT = 5
MIN_SAMPLES_PER_EVENT = 20

Kernel = Literal["numba", "jax"]


class Estimate(NamedTuple):
    """One value for each hyperparameter point."""

    log_likelihood: Array  # guards not applied
    n_expected: Array
    n_eff_injections: Array
    min_n_eff_event: Array
    passes_guards: Array  # the injections' guard; that on each event is only a diagnostic

    @classmethod
    def join(cls, parts: Iterable["Estimate"]) -> "Estimate":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class MonteCarlo:
    """ln L = -N_exp + sum_i ln(T mean_k[rate / prior]), N_exp = T mean_j[rate / draw density]."""

    def __init__(
        self,
        events: Nodes,
        injections: Nodes,
        observing_time_yr: float,
        total_generated: float,
        table_size: int = FULL_TABLE,
        floor: Array = 0.0,
        kernel: Kernel | None = None,
    ) -> None:
        """`floor` is added to each event's integral, per expected event: for proposals only."""
        self.events, self.injections = events, injections
        self.observing_time_yr, self.total_generated = observing_time_yr, total_generated
        self.kernel: Kernel = kernel or ("numba" if jax.default_backend() == "cpu" else "jax")
        both = events.log_distance, injections.log_distance
        low, high = min(float(x.min()) for x in both), max(float(x.max()) for x in both)
        self.grid = Grid(low, high, table_size)
        self._floor = floor
        sums = NumbaSums if self.kernel == "numba" else JaxSums
        self._event_sums, self._injection_sums = sums(events), sums(injections)

    @classmethod
    def of(
        cls, events: Events, injections: Injections, kernel: Kernel | None = None
    ) -> "MonteCarlo":
        """The estimator on every sample and every injection."""
        nodes = Nodes.of_events(events), Nodes.of_injections(injections)
        return cls(*nodes, events.observing_time_yr, injections.total_generated, kernel=kernel)

    @property
    def n_events(self) -> int:
        return self.events.n_groups

    def __call__(self, points: Array) -> Estimate:
        """At rows of hyperparameters, in the order of `NAMES`."""
        starts = range(0, len(points), BATCH)
        return Estimate.join(self._estimate(points[i : i + BATCH]) for i in starts)

    def least_possible_event(self, points: Array) -> int:
        """The event whose integral is zero at the most of up to `BATCH` points."""
        return int(np.sum(self._event_sums(build_tables(points, self.grid))[0] == 0, 0).argmax())

    def _estimate(self, points: Array) -> Estimate:
        tables = build_tables(points, self.grid)
        event, event_squares = self._event_sums(tables)
        found, found_squares = self._injection_sums(tables)[..., 0]
        n_expected = self.observing_time_yr * found * np.exp(self.injections.log_scale)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            log_terms = np.log(event + self._floor * found[:, None]).sum(axis=1)
            n_eff_event = np.nan_to_num((event**2 / event_squares).min(axis=1), posinf=1)
            variance = np.maximum(found_squares - found**2 / self.total_generated, 0)
            n_eff_injections = np.where(found > 0, found**2 / variance, 0)
        log_scale = self.events.log_scale.sum() + self.n_events * np.log(self.observing_time_yr)
        passes = n_eff_injections > INJECTIONS_PER_EVENT * self.n_events
        log_likelihood = log_terms + log_scale - n_expected
        return Estimate(log_likelihood, n_expected, n_eff_injections, n_eff_event, passes)
