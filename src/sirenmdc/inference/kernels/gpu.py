"""The kernel for GPUs, in JAX. It takes the tables on the device, and leaves its derivatives there.

The tables are read in float64. Their derivatives are scatter-adds, which in float32 are hundreds
of times slower on a GPU when many nodes share a cell (openxla/xla#46225).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.kernels import Smoothing, Sums
from sirenmdc.inference.kernels.cpu_loops import half_width
from sirenmdc.inference.kernels.sharding import dealt, on_each_device, over_devices
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import (
    RATE,
    REDSHIFT,
    SHIFT,
    Axes,
    Tables,
    bends,
    between_slices,
)


def _nodes_at_once() -> int:
    """A CPU is fast only on what fits its cache, and a GPU only on a great deal at once."""
    return 2**15 if jax.default_backend() == "cpu" else 2**24


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """The nodes in rows of one width. Each row is of one group, padded with zero weights.

    The rows are dealt out among JAX's devices, so a function of them needs `on_each_device`.
    """

    columns: tuple[Array, ...]  # ln m1_det, ln m2_det, ln dL and the weight
    group: Array
    n_groups: int = field(metadata={"static": True})

    @classmethod
    def of(cls, nodes: Nodes) -> Rows:
        width = 8 if nodes.size < 256 * nodes.n_groups else 64
        runs, group = nodes.runs(width)
        spare = -len(group) % jax.device_count()
        starts, group = (np.pad(x, (0, spare), mode="edge") for x in (runs[:-1], group))
        used = np.arange(width) < np.pad(np.diff(runs), (0, spare))[:, None]

        def rows(column: Array, fill: Array) -> Array:
            padded = np.empty(used.shape, np.float32)
            padded[:], padded[used] = fill, column
            return jax.device_put(padded, dealt())

        coordinates = [rows(column, column[starts, None]) for column in nodes.coordinates]
        columns = *coordinates, rows(nodes.weight, 0)
        return cls(columns, jax.device_put(group, dealt()), nodes.n_groups)

    def map(self, function: Callable[[tuple[Array, ...]], Any]) -> Any:
        """A function of each row. A derivative reads the tables again, and stores nothing."""
        batch = _nodes_at_once() // self.columns[0].shape[1]
        return jax.lax.map(jax.checkpoint(function), self.columns, batch_size=batch)

    def by_group(self, values: Array) -> Array:
        """From one entry for each row, to their sum for each group."""
        here = jax.ops.segment_sum(values, self.group, self.n_groups, indices_are_sorted=True)
        return over_devices(here)


class GpuKernel:
    """The methods are those of `Kernel`."""

    @float64
    def __init__(self, nodes: Nodes) -> None:
        self.rows, self._distance_ends = Rows.of(nodes), nodes.distance_ends()

    def injections(self, tables: Tables, count: int, *, differentiate: bool = False) -> Sums:
        return self._run(_injections, tables, count, np.zeros((count, 0)), differentiate)

    def events(
        self, tables: Tables, count: int, floor: Array = 0.0, *, differentiate: bool = False
    ) -> Sums:
        floor = np.zeros((count, self.rows.n_groups)) + floor
        return self._run(_events, tables, count, floor, differentiate)

    def smoothed_events(
        self, tables: Tables, count: int, smoothing: Smoothing, *, differentiate: bool = False
    ) -> Sums:
        ends = np.tile(self._distance_ends, (count, 1, 1))
        return self._run(_SmoothedEvents(smoothing), tables, count, ends, differentiate)

    @float64
    def _run(
        self, at_point: Callable, tables: Tables, count: int, extra: Array, differentiate: bool
    ) -> Sums:
        """`extra` has an entry for each point, which is passed on to `at_point`."""
        extra = extra[np.minimum(np.arange(len(tables.unit)), count - 1)]
        sums, derivatives = _at_points(at_point, differentiate, self.rows, tables, extra)
        integral, total, square = np.asarray(sums)[:count].swapaxes(0, 1)
        return Sums(integral, total, square, derivatives)


@partial(jax.jit, static_argnums=(0, 1))
def _at_points(
    at_point: Callable, differentiate: bool, rows: Rows, tables: Tables, extra: Array
) -> tuple[Array, Tables | None]:
    """The sums at each point, and the derivatives of the number that `at_point` gives beside them.

    Points are taken together for as long as their nodes do not fill the device.
    """
    together = max(1, _nodes_at_once() * jax.device_count() // rows.columns[0].size)

    def on_device(rows: Rows, tables: Tables, extra: Array) -> tuple[Array, Array]:
        return jax.lax.map(
            lambda one: at_point(rows, *one), (tables, extra), batch_size=min(together, len(extra))
        )

    def objective(tables: Tables) -> tuple[Array, Array]:
        values, sums = on_each_device(on_device)(rows, tables, extra)
        return values.sum(), sums

    tables = Tables(*(field.astype(float) for field in tables))
    if not differentiate:
        return objective(tables)[1], None
    derivatives, sums = jax.grad(objective, has_aux=True)(tables)
    return sums, derivatives


def _look_up(table: Array, position: Array, *slice_index: Array) -> Array:
    cell = position.astype(jnp.int32)
    below, above = (table.at[*slice_index, cell + k].get(mode="promise_in_bounds") for k in (0, 1))
    return below + (position - cell) * (above - below)


def _look_up_smoothly(table: Array, position: Array, slice_index: Array) -> Array:
    """A look-up whose derivative in the position allows for the table's curvature."""
    fixed = jax.lax.stop_gradient(position)
    bend = bends(jax.lax.stop_gradient(table))[slice_index, fixed.astype(jnp.int32)]
    return _look_up(table, position, slice_index) + (position - fixed) * bend * (fixed % 1 - 0.5)


def _root(value: Array) -> Array:
    """The square root of the positive part, with a finite derivative."""
    return jnp.where(value > 0, jnp.sqrt(jnp.where(value > 0, value, 1)), 0)


def _distance_position(tables: Tables, log_distance: Array) -> Array:
    axes = Axes(*jax.lax.stop_gradient(tables.axes))
    return (log_distance.astype(float) - axes.distance_start) * axes.distance_scale


def _mass_weight(tables: Tables, row: tuple[Array, ...]) -> tuple[Array, Array]:
    """The nodes' weights times A and B, and their positions in the tables of distance."""
    log_mass_1, log_mass_2, log_distance, weight = row
    axes, (_, n_slices, size) = Axes(*tables.axes), tables.mass.shape
    along = _distance_position(tables, log_distance)
    shift = _look_up(tables.distance[SHIFT], along)
    for table, log_mass in zip(tables.mass, (log_mass_1, log_mass_2), strict=True):
        position = jnp.minimum(_root((log_mass - shift) * axes.mass_scale), size - 2)
        read = partial(_look_up_smoothly, table, position)
        weight *= read(0) if n_slices == 1 else between_slices(n_slices, shift - axes.log_low, read)
    return weight, along


def _plain_sums(rows: Rows, tables: Tables) -> Array:
    """Eq. 6 or 7 for each group, as the three sums of `Sums`."""

    def of_row(row: tuple[Array, ...]) -> Array:
        weight, position = _mass_weight(tables, row)
        terms = weight * _look_up(tables.distance[RATE], position)
        return jnp.stack([terms.sum(), jax.lax.stop_gradient(terms**2).sum()])

    total, square = rows.by_group(rows.map(of_row)).T
    return jnp.stack([total, total, square])


def _sum_of_logs(integral: Array) -> Array:
    """An event that is impossible has no gradient to follow."""
    return jnp.log(jnp.maximum(integral, 1e-200)).sum()


def _injections(rows: Rows, tables: Tables, _: Array) -> tuple[Array, Array]:
    sums = _plain_sums(rows, tables).sum(axis=1, keepdims=True)
    return sums[0, 0], sums


def _events(rows: Rows, tables: Tables, floor: Array) -> tuple[Array, Array]:
    sums = _plain_sums(rows, tables)
    return _sum_of_logs(sums[0] + floor), sums


@dataclass(frozen=True)
class _SmoothedEvents:
    """Eq. 8 to 10 for each event. `ends` has its least and greatest ln dL."""

    smoothing: Smoothing

    def __call__(self, rows: Rows, tables: Tables, ends: Array) -> tuple[Array, Array]:
        (n_bins, nodes, shares), fixed = self.smoothing, jax.lax.stop_gradient
        redshifts = tables.distance[REDSHIFT]
        low, high = fixed(_look_up(redshifts, _distance_position(tables, ends))).T
        step = (high - low + 1e-12) / n_bins
        weight, position = rows.map(partial(_mass_weight, tables))
        above = _look_up(redshifts, position) - low[rows.group, None]

        moments = weight, weight**2, weight * above, weight * above**2
        total, square, first, second = (rows.by_group(terms.sum(axis=1)) for terms in moments)
        is_possible = square > 0
        scale = fixed(jnp.where(is_possible, total, 1))
        one, evenness = (jnp.where(is_possible, x, 1) for x in (total / scale, square / scale**2))
        width = jnp.where(is_possible, half_width(one, evenness, first / scale, second / scale), 0)

        column = jnp.clip((above / step[rows.group, None]).astype(jnp.int32), 0, n_bins - 1)

        def binned(values: Array) -> Array:
            empty = jnp.zeros((rows.n_groups, n_bins))
            return over_devices(empty.at[rows.group[:, None], column].add(values))

        # This is zero. Its derivative moves each bin as the redshifts of its samples move.
        bins, moved = binned(weight), binned(fixed(weight) * (above - fixed(above)))
        drift = moved / fixed(jnp.where(bins > 0, bins, 1))
        centres = low[:, None] + (np.arange(n_bins) + 0.5) * step[:, None] + drift
        where = centres[..., None] + width[:, None, None] * np.array(nodes)
        position = _root(_root(where)) * fixed(Axes(*tables.axes).rate_scale)
        rate = _look_up(tables.rate, jnp.minimum(position, len(tables.rate) - 2))
        integral = jnp.sum(bins * (rate @ np.array(shares)), axis=1)
        return _sum_of_logs(integral), jnp.stack([integral, total, square])
