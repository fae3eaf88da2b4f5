"""Dealing events and injections out among all of JAX's devices."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from sirenmdc.arrays import Array

_AXIS = "nodes"


def dealt() -> NamedSharding:
    """Along an array's first axis."""
    return NamedSharding(Mesh(jax.devices(), _AXIS), PartitionSpec(_AXIS))


def deal(arrays: list[Array]) -> list[Array]:
    """Within a jitted function: the compiler splits the work on these, whatever their length."""
    return jax.lax.with_sharding_constraint(arrays, dealt()) if jax.device_count() > 1 else arrays


def on_each_device(function: Callable[..., Any]) -> Callable[..., Any]:
    """Map a function that sees its own device's part of its first argument, and all of the others.

    It must pass each part of its answer through `over_devices`.
    """

    def mapped(split: Any, *shared: Any) -> Any:
        sharding, whole = dealt(), PartitionSpec()
        parts = sharding.spec, *[whole] * len(shared)
        on_parts = jax.shard_map(function, mesh=sharding.mesh, in_specs=parts, out_specs=whole)
        return on_parts(split, *shared)

    return mapped


def over_devices(part: Array) -> Array:
    return jax.lax.psum(part, _AXIS)
