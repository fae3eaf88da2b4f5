"""The loops over samples and injections: in numba for CPUs, and in JAX for GPUs.

Both kernels answer the same three questions about a set of nodes, and are tested against
`likelihood/reference.py`. Their sums are in the unit of the tables.
"""

from typing import Any, NamedTuple, Protocol

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.tables import Tables


class Sums(NamedTuple):
    """A kernel's answer. The first three fields are (point, group)."""

    integral: Array
    total: Array  # the sum of the weights behind the integral, which for `mc` is the integral
    square: Array  # the sum of those weights' squares
    derivatives: Any  # `Tables` for the tables' whole batch, if they were asked for


class Smoothing(NamedTuple):
    """How `kde` bins an event's redshifts, and integrates under its kernel."""

    n_bins: int
    nodes: tuple[float, ...]  # in half-widths
    weights: tuple[float, ...]


class Kernel(Protocol):
    """A set of nodes, laid out for one kind of device. The first `count` points are evaluated."""

    def injections(self, tables: Tables, count: int, *, differentiate: bool = False) -> Sums:
        """The sum of weight * rate over all the nodes, and the derivatives of that sum."""

    def events(
        self, tables: Tables, count: int, floor: Array = 0.0, *, differentiate: bool = False
    ) -> Sums:
        """That sum for each event, and the derivatives of the sum of ln(integral + floor)."""

    def smoothed_events(
        self, tables: Tables, count: int, smoothing: Smoothing, *, differentiate: bool = False
    ) -> Sums:
        """The same for the events' kernel densities, without a floor."""
