"""Nodes on a JAX device, and reading the tables there."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.tables import Tables


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """The nodes in rows of one width. Each row is of one group, padded with zero weights."""

    columns: tuple[Array, ...]
    group: Array
    n_groups: int = field(metadata={"static": True})

    @classmethod
    def of(cls, nodes: Nodes) -> "Rows":
        width = 8 if nodes.size < 256 * nodes.n_groups else 64
        runs, group = nodes.runs(width)
        used = np.arange(width) < np.diff(runs)[:, None]

        def rows(column: Array, fill: Array) -> Array:
            padded = np.empty(used.shape, np.float32)
            padded[:], padded[used] = fill, column
            return jnp.asarray(padded)

        coordinates = [rows(column, column[runs[:-1], None]) for column in nodes[:3]]
        return cls((*coordinates, rows(nodes.weight, 0)), jnp.asarray(group), nodes.n_groups)

    def map(self, function: Callable[[tuple[Array, ...]], Array]) -> Array:
        # A CPU is fast only on what fits its cache, and a GPU only on a great deal at once.
        batch = (2**15 if jax.default_backend() == "cpu" else 2**24) // self.columns[0].shape[1]
        return jax.lax.map(function, self.columns, batch_size=batch)

    def by_group(self, values: Array) -> Array:
        """From one entry for each row, to their sum for each group."""
        return jax.ops.segment_sum(values, self.group, self.n_groups, indices_are_sorted=True)


def look_up(table: Array, position: Array) -> Array:
    cell = position.astype(jnp.int32)
    value, rise = jnp.unstack(table.at[cell].get(mode="promise_in_bounds"), axis=-1)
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
        weight *= look_up(table, jnp.minimum(position, len(table) - 2))
    return weight, along
