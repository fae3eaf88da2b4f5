"""Nodes on a JAX device, and reading the tables there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.sharding import dealt, over_devices
from sirenmdc.inference.likelihood import slices
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Tables


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """The nodes in rows of one width. Each row is of one group, padded with zero weights.

    The rows are dealt out among JAX's devices, so a function of them needs `on_each_device`.
    """

    columns: tuple[Array, ...]
    group: Array
    n_groups: int = field(metadata={"static": True})

    @classmethod
    def of(cls, nodes: Nodes) -> "Rows":
        width = 8 if nodes.size < 256 * nodes.n_groups else 64
        runs, group = nodes.runs(width)
        spare = -len(group) % jax.device_count()
        starts, group = (np.pad(x, (0, spare), mode="edge") for x in (runs[:-1], group))
        used = np.arange(width) < np.pad(np.diff(runs), (0, spare))[:, None]

        def rows(column: Array, fill: Array) -> Array:
            padded = np.empty(used.shape, np.float32)
            padded[:], padded[used] = fill, column
            return jax.device_put(padded, dealt())

        coordinates = [rows(column, column[starts, None]) for column in nodes[:3]]
        columns = *coordinates, rows(nodes.weight, 0)
        return cls(columns, jax.device_put(group, dealt()), nodes.n_groups)

    def map(self, function: Callable[[tuple[Array, ...]], Array]) -> Array:
        # A CPU is fast only on what fits its cache, and a GPU only on a great deal at once.
        batch = (2**15 if jax.default_backend() == "cpu" else 2**24) // self.columns[0].shape[1]
        return jax.lax.map(function, self.columns, batch_size=batch)

    def by_group(self, values: Array) -> Array:
        """From one entry for each row, to their sum for each group."""
        here = jax.ops.segment_sum(values, self.group, self.n_groups, indices_are_sorted=True)
        return over_devices(here)


def in_few_shapes(function: Callable[..., Array], *tables: Any) -> Array:
    """Call a compiled function of tables with a power of two of points, and drop the repeats."""
    count = len(tables[0][0])
    rows = np.minimum(np.arange(1 << (count - 1).bit_length()), count - 1)
    return np.asarray(function(*jax.tree.map(lambda field: field[rows], tables)))[:count]


def look_up(table: Array, position: Array, *slice_index: Array) -> Array:
    cell = position.astype(jnp.int32)
    value, rise = jnp.unstack(table.at[*slice_index, cell].get(mode="promise_in_bounds"), axis=-1)
    return value + (position - cell) * rise


def distance_position(tables: Tables, log_distance: Array) -> Array:
    return (log_distance.astype(float) - tables.distance_start) * tables.distance_scale


def mass_weight(tables: Tables, row: tuple[Array, ...]) -> tuple[Array, Array]:
    """The nodes' weights times A and B, and their positions in the tables of distance."""
    *log_masses, log_distance, weight = row
    along = distance_position(tables, log_distance)
    shift = look_up(tables.distance[0], along)
    for table, log_mass in zip(tables.mass, log_masses, strict=True):
        position = jnp.sqrt(jnp.maximum(log_mass - shift, 0) * tables.mass_scale)
        read = partial(look_up, table, jnp.minimum(position, table.shape[-2] - 2))
        weight *= read() if table.ndim == 2 else slices.between(table, shift - tables.log_low, read)
    return weight, along
