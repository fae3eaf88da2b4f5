"""Lets one formula serve NumPy and JAX."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import numpy as np

type Array = Any
"""A NumPy or JAX array."""
type Scalar = Any
"""A float, or a traced JAX scalar."""

KEEP_BARRIERS = {"xla_disable_hlo_passes": "cse_barrier_expander"}
"""Compiler options, without which XLA's CPU compiler fuses loops across `apart`."""


def namespace(*values: Array) -> Any:
    """`jax.numpy` if any of the values belongs to JAX, and otherwise `numpy`."""
    spaces = (v.__array_namespace__() for v in values if hasattr(v, "__array_namespace__"))
    return next((space for space in spaces if space is not np), np)


def repeat(step: Callable[[int, Array], Array], count: int, value: Array) -> Array:
    """A loop over i from 0. JAX compiles its body once, and not once for each turn."""
    if namespace(value) is np:
        return reduce(lambda value, i: step(i, value), range(count), value)
    import jax

    return jax.lax.fori_loop(0, count, step, value)


def single(values: Array) -> Array:
    """The values as a contiguous NumPy array of float32."""
    return np.ascontiguousarray(values, np.float32)


def apart(values: Array) -> Array:
    """The same values. XLA will not fuse the work before this with the work after it.

    A look-up in a table keeps the whole loop that it is fused into from being vectorised.
    """
    if namespace(values) is np:
        return values
    import jax

    return jax.lax.optimization_barrier(values)


def affine(offset: Array, matrix: Array, vector: Array) -> list[Array]:
    """offset + matrix @ vector over the first axes, written out so that XLA fuses it."""
    axes = range(len(offset))
    return [offset[i] + sum(matrix[i, j] * vector[j] for j in axes) for i in axes]


def float64[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Run a function with JAX in double precision, leaving the caller's setting alone."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        import jax

        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapper


def gauss_legendre(order: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def running_integral(values: Array, grid: Array) -> Array:
    """By trapezoids along the last axis, from 0. SciPy's takes half a second to load."""
    pieces = np.diff(grid) * (values[..., 1:] + values[..., :-1]) / 2
    return np.insert(np.cumsum(pieces, axis=-1), 0, 0, axis=-1)


def split(rows: Array, size: int) -> list[Array]:
    """The rows in order, `size` at a time. The last part may be shorter."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def in_batches(
    function: Callable[[Array], Array], rows: Array, size: int, spread: Callable = map
) -> Array:
    """Apply a jitted function to rows, `size` at a time, so that it is compiled only once.

    The first batch compiles it. The rest go through `spread`, which may share them among threads.
    """

    def result(batch: Array) -> Array:
        return np.asarray(function(batch))

    first, *rest = np.resize(rows, (max(1, -(-len(rows) // size)), size, *rows.shape[1:]))
    return np.concatenate([result(first), *spread(result, rest)])[: len(rows)]
