"""The kernel for CPUs. It lays out the nodes for the compiled loops, and shares out the work."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels import Smoothing, Sums, cpu_loops
from sirenmdc.inference.kernels.cpu_loops import Derivatives, Layout, Slices, Words
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import (
    RATE,
    REDSHIFT,
    SHIFT,
    SLICE_BEND,
    SLICE_END,
    Tables,
    bends,
)
from sirenmdc.threads import over_range

_RUN = 2048
"""About so many nodes are read at once, so that the work on them stays in the cache."""
_NODES_A_PART, _MAX_PARTS, _DERIVATIVE_BYTES = 2**18, 64, 2**24
"""A point's work is cut into parts by the number of nodes, and never by the number of threads, so
that the rounding of the derivatives is the same on any machine."""
_NO_FLOOR, _NO_TOTALS = np.empty((0, 0)), np.empty(0)


class CpuKernel:
    """The methods are those of `Kernel`."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes

    def injections(self, tables: Tables, count: int, *, differentiate: bool = False) -> Sums:
        loop = partial(
            cpu_loops.sum_terms, self._evenly, *_words(tables, RATE, differentiate), _NO_FLOOR
        )
        sums, derivatives = self._run(loop, self._evenly, tables, (2, count), differentiate)
        total, square = sums.sum(axis=2, keepdims=True)
        return Sums(total, total, square, derivatives)

    def events(
        self, tables: Tables, count: int, floor: Array = 0.0, *, differentiate: bool = False
    ) -> Sums:
        floor = np.zeros((count, self._nodes.n_groups)) + floor if differentiate else _NO_FLOOR
        loop = partial(
            cpu_loops.sum_terms, self._by_group, *_words(tables, RATE, differentiate), floor
        )
        sums, derivatives = self._run(loop, self._by_group, tables, (2, count), differentiate)
        return Sums(sums[0], sums[0], sums[1], derivatives)

    def smoothed_events(
        self, tables: Tables, count: int, smoothing: Smoothing, *, differentiate: bool = False
    ) -> Sums:
        rule = np.array([smoothing.nodes, smoothing.weights])
        given = *_words(tables, REDSHIFT, differentiate), self._ends, rule, smoothing.n_bins

        def loop(sums: Array, out: Derivatives, *tasks: Any) -> None:
            wanted = out if differentiate else None
            cpu_loops.integrate_densities(self._by_group, *given, sums, wanted, *tasks)

        sums, derivatives = self._run(
            loop, self._by_group, tables, (3, count), differentiate, REDSHIFT
        )
        return Sums(sums[0], sums[1], sums[2], derivatives)

    def shares(self, tables: Tables) -> tuple[Array, Array, Array]:
        """Each node's share of its group's sum, as its mean and its deviation over the points.

        The third array has those sums, as (point, group).
        """
        count, is_one = len(tables.unit), self._nodes.n_groups == 1
        layout = self._evenly if is_one else self._by_group
        totals = self.injections(tables, count).total[:, 0] if is_one else _NO_TOTALS
        sums = np.empty((count, len(layout.pieces) - 1))
        mean, deviation = np.empty((2, self._nodes.size), np.float32)
        given = layout, *_words(tables, RATE), totals, sums, mean, deviation
        over_range(partial(cpu_loops.share_moments, *given), len(layout.runs) - 1)
        return mean, deviation, totals[:, None] if is_one else sums

    def _run(
        self, loop: Callable[..., None], layout: Layout, tables: Tables, shape: tuple[int, int],
        differentiate: bool, carried: int = RATE,
    ) -> tuple[Array, Tables | None]:  # fmt: skip
        """A loop's sums, as `shape` and then the piece, and the derivatives if they are wanted."""
        sums, count = np.empty((*shape, len(layout.pieces) - 1)), shape[1]
        (_, _, n_slices, n_masses), n_distances = tables.mass.shape, tables.distance.shape[2]
        most = _DERIVATIVE_BYTES // (32 * n_slices * n_masses) if differentiate else _MAX_PARTS
        n_parts = max(1, min(self._nodes.size // _NODES_A_PART, most, _MAX_PARTS))
        shapes = (2, 2 * n_slices * n_masses), (4 * n_distances,), (2 * tables.rate.shape[1],), (5,)
        out = Derivatives(*(np.zeros((n_parts * count * differentiate, *one)) for one in shapes))
        over_range(partial(loop, sums, out, n_parts), n_parts * count)
        if not differentiate:
            return sums, None

        if n_parts > 1:
            out = Derivatives(*(x.reshape(n_parts, count, *x.shape[1:]).sum(axis=0) for x in out))
        whole = Tables(*(np.zeros(field.shape) for field in tables))
        _to_knots(out.mass, whole.mass[:count])
        _to_knots(out.rate, whole.rate[:count])
        by_distance = out.distance.reshape(count, n_distances, 2, 2)
        _to_knots(by_distance[:, :, 0], whole.distance[:count, SHIFT])
        _to_knots(by_distance[:, :, 1], whole.distance[:count, carried])
        whole.axes[:count] = out.axes
        return sums, whole

    @cached_property
    def _by_group(self) -> Layout:
        """Each piece is a group, and a run has as many whole groups as come to about `_RUN`."""
        offsets = self._nodes.offsets
        firsts = np.searchsorted(offsets, np.arange(0, self._nodes.size, _RUN), side="right") - 1
        return self._layout(offsets, np.union1d(firsts, [self._nodes.n_groups]))

    @cached_property
    def _evenly(self) -> Layout:
        """Each run is one piece of `_RUN` nodes, whatever the groups."""
        pieces = np.append(np.arange(0, self._nodes.size, _RUN), self._nodes.size)
        return self._layout(pieces, np.arange(len(pieces)))

    @cached_property
    def _ends(self) -> Array:
        return self._nodes.distance_ends()

    def _layout(self, pieces: Array, runs: Array) -> Layout:
        longest = int(np.diff(pieces[runs]).max())
        return Layout(*self._nodes.coordinates, self._nodes.weight, pieces, runs, longest)


def _words(
    tables: Tables, carried: int, differentiate: bool = False
) -> tuple[Words, Slices | None]:
    mass, distance, rate = map(_with_rises, (tables.mass, tables.distance, tables.rate))
    bend = bends(np.asarray(tables.mass)) if differentiate else np.empty((0, 0, 0, 0), np.float32)
    slices = Slices(np.float32(SLICE_BEND), np.float32(SLICE_END)) if mass.shape[2] > 1 else None
    return Words(mass, distance, rate, np.array(tables.axes), carried, bend), slices


def _to_knots(by_cells: Array, by_knots: Array) -> None:
    """From derivatives with respect to each cell's value and rise, to those for the knots."""
    by_value, by_rise = np.moveaxis(by_cells.reshape(*by_knots.shape, 2), -1, 0)
    np.subtract(by_value, by_rise, out=by_knots)
    by_knots[..., 1:] += by_rise[..., :-1]


def _with_rises(table: Array) -> Array:
    values = np.asarray(table)
    cells = np.zeros((*values.shape, 2), np.float32)
    cells[..., 0] = values
    np.subtract(values[..., 1:], values[..., :-1], out=cells[..., :-1, 1])
    return cells.view(np.uint64)[..., 0]
