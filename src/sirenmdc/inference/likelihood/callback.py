"""Let JAX call, and differentiate, a function that is computed outside it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib.xla_client import make_cpu_client

from sirenmdc.arrays import Array, Scalar


@cache
def spare_device() -> jax.Device:
    """A CPU device with threads of its own.

    A function that is called back runs JAX in its turn, to build the tables. The caller must be on
    one device and those tables on another, or each can wait for ever for the other's thread.
    """
    client: Any = make_cpu_client(asynchronous=False)
    return client.devices()[0]


def as_jax_function(
    value: Callable[[Array], Array], with_gradient: Callable[[Array], tuple[Array, Array]]
) -> Callable[[Array], Scalar]:
    """A function of one row, from NumPy functions of many rows.

    `jax.jit`, `jax.grad` and `jax.vmap` accept it, and under `vmap` the rows go out together. It
    answers in the precision of its argument, and has no second derivative. See `spare_device`.
    """

    @jax.custom_jvp
    def function(row: Array) -> Scalar:
        return _call_out(lambda rows: value(rows)[:, None], row, 1)[0]

    @function.defjvp
    def tangent(rows: tuple[Array], changes: tuple[Array]) -> tuple[Scalar, Scalar]:
        both = _call_out(
            lambda many: np.column_stack(with_gradient(many)), rows[0], 1 + len(rows[0])
        )
        return both[0], jnp.sum(both[1:] * changes[0])

    return function


def _call_out(function: Callable[[Array], Array], row: Array, width: int) -> Array:
    """The numbers travel as bytes, since JAX's precision is set for each thread, and a callback
    may run on another.
    """
    precision = row.dtype

    @np.errstate(over="ignore")
    def on_host(packed: Array) -> Array:
        rows = np.ascontiguousarray(packed).view(precision)[..., 0]
        results = function(rows.reshape(-1, rows.shape[-1]).astype(float))
        return (
            np.asarray(results, precision, order="C")
            .reshape(*rows.shape[:-1], width, 1)
            .view(np.uint8)
        )

    shape = jax.ShapeDtypeStruct((width, precision.itemsize), np.uint8)
    packed = jax.lax.bitcast_convert_type(row, np.uint8)
    results = jax.pure_callback(on_host, shape, packed, vmap_method="expand_dims")
    return jax.lax.bitcast_convert_type(results, precision)
