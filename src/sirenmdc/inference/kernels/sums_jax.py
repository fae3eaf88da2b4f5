"""Sums of weight * rate over nodes in JAX, for GPUs."""

from functools import partial

import jax
import jax.numpy as jnp

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.kernels.lookups_jax import Rows, in_few_shapes, look_up, mass_weight
from sirenmdc.inference.kernels.sharding import on_each_device
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Tables


class JaxSums:
    @float64
    def __init__(self, nodes: Nodes) -> None:
        self._rows = Rows.of(nodes)

    @float64
    def __call__(self, tables: Tables) -> Array:
        """(2, point, group): the sums of the terms, and of their squares."""
        return tables.in_units(in_few_shapes(partial(_sums, self._rows), tables).transpose(2, 0, 1))


def _row_sums(tables: Tables, row: tuple[Array, ...]) -> Array:
    weight, position = mass_weight(tables, row)
    terms = weight * look_up(tables.distance[1], position)
    return jnp.stack([terms.sum(), (terms**2).sum()])


@on_each_device
def _sums(rows: Rows, tables: Tables) -> Array:
    return jax.lax.map(lambda one: rows.by_group(rows.map(partial(_row_sums, one))), tables)
