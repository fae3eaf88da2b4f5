"""Each event's kernel density in redshift, integrated against the rate, in JAX for GPUs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.kernels.lookups_jax import (
    Rows,
    distance_position,
    in_few_shapes,
    look_up,
    mass_weight,
)
from sirenmdc.inference.kernels.sharding import on_each_device, over_devices
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.smoothing import (
    KERNEL_NODES,
    KERNEL_WEIGHTS,
    N_BINS,
    distance_ends,
    half_width,
)
from sirenmdc.inference.likelihood.tables import RedshiftTables, Tables


class JaxKde:
    @float64
    def __init__(self, events: Nodes) -> None:
        self._rows, self._ends = Rows.of(events), distance_ends(events)

    @float64
    def __call__(self, tables: Tables, extra: RedshiftTables) -> Array:
        """(3, point, event): the integral, and the sums of the weights and of their squares."""
        return in_few_shapes(partial(_integrals, self._rows, self._ends), tables, extra).swapaxes(
            0, 1
        )


@on_each_device
def _integrals(rows: Rows, ends: Array, tables: Tables, extra: RedshiftTables) -> Array:
    return jax.lax.map(lambda both: _at_point(rows, ends, *both), (tables, extra))


def _at_point(rows: Rows, ends: Array, tables: Tables, extra: RedshiftTables) -> Array:
    low, high = look_up(extra.redshift, distance_position(tables, ends)).T
    step = (high - low + 1e-12) / N_BINS
    weight, position = rows.map(partial(mass_weight, tables))
    above = look_up(extra.redshift, position) - low[rows.group, None]
    moments = weight, weight**2, weight * above, weight * above**2
    total, square, first, second = (rows.by_group(terms.sum(axis=1)) for terms in moments)

    column = jnp.clip((above / step[rows.group, None]).astype(jnp.int32), 0, N_BINS - 1)
    empty = jnp.zeros((rows.n_groups, N_BINS))
    bins = over_devices(empty.at[rows.group[:, None], column].add(weight))
    width = jnp.where(square > 0, half_width(total, square, first, second), 0)
    centres = low[:, None] + (np.arange(N_BINS) + 0.5) * step[:, None]
    where = jnp.maximum(centres[..., None] + width[:, None, None] * KERNEL_NODES, 0)
    position = jnp.minimum(jnp.sqrt(jnp.sqrt(where)) * extra.rate_scale, len(extra.rate) - 2)
    integral = jnp.sum(bins * (look_up(extra.rate, position) @ KERNEL_WEIGHTS), axis=1)
    return jnp.stack([integral, total, square])
