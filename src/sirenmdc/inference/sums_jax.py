"""Sums of weight * rate over nodes in JAX, for GPUs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.nodes import Nodes
from sirenmdc.inference.tables import Tables


class JaxSums:
    """Keeps the nodes on the device, in rows of one width. Groups are padded with zero weights."""

    @float64
    def __init__(self, nodes: Nodes) -> None:
        width = 8 if nodes.size < 256 * nodes.n_groups else 64
        runs, self._group = nodes.runs(width)
        self._n_groups = nodes.n_groups
        used = np.arange(width) < np.diff(runs)[:, None]

        def rows(column: Array, fill: float) -> Array:
            padded = np.full(used.shape, fill, np.float32)
            padded[used] = column
            return jnp.asarray(padded)

        self._rows = (*(rows(column, column[0]) for column in nodes[:3]), rows(nodes.weight, 0))
        self._group = jnp.asarray(self._group)
        # A CPU is fast only on what fits its cache, and a GPU only on a great deal at once.
        self._batch = (2**15 if jax.default_backend() == "cpu" else 2**24) // width

    @float64
    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        sums = _sums(self._rows, self._group, tables, self._n_groups, self._batch)
        return np.asarray(sums).transpose(2, 0, 1)


def _look_up(table: Array, position: Array) -> Array:
    cell = position.astype(jnp.int32)
    below, above = (table.at[i].get(mode="promise_in_bounds") for i in (cell, cell + 1))
    return below + (position - cell) * (above - below)


def _row_sums(tables: Tables, row: tuple[Array, ...]) -> Array:
    log_mass_1, log_mass_2, log_distance, weight = (column.astype(float) for column in row)
    position = (log_distance - tables.distance_start) * tables.distance_scale
    shift = _look_up(tables.distance[0], position)
    terms = weight * _look_up(tables.distance[1], position)
    for table, log_mass in zip(tables.mass, (log_mass_1, log_mass_2), strict=True):
        position = jnp.sqrt(jnp.maximum(log_mass - shift, 0) * tables.mass_scale)
        terms *= _look_up(table, jnp.minimum(position, len(table) - 2))
    return jnp.stack([terms.sum(), (terms**2).sum()])


@partial(jax.jit, static_argnums=(3, 4))
def _sums(rows: tuple, group: Array, tables: Tables, n_groups: int, batch: int) -> Array:
    def at_point(one: Tables) -> Array:
        sums = jax.lax.map(partial(_row_sums, one), rows, batch_size=batch)
        return jax.ops.segment_sum(sums, group, n_groups, indices_are_sorted=True)

    return jax.lax.map(at_point, tables)
