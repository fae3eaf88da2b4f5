"""The redshifts at which a mass model that evolves is tabulated.

With s = ln(1 + z) they are even in s / (s + 2), so that most lie where the events do.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, Scalar
from sirenmdc.models.cosmology import Z_MAX
from sirenmdc.models.mass import Mass

_BEND = np.float32(2)
_END = np.float32(np.log1p(Z_MAX) / (np.log1p(Z_MAX) + _BEND))


def position(log_stretch: Array) -> Array:
    """From 0 at the first slice to 1 at the last."""
    return log_stretch / ((log_stretch + _BEND) * _END)


def redshifts(count: int) -> Array:
    share = np.linspace(0, float(_END), count)
    return np.expm1(_BEND * share / (1 - share))


def tabulate(mass: Mass, count: int, function: Callable[[Mass], Any]) -> Any:
    """If the masses evolve, each result gains a first axis that runs over the slices."""
    if not mass.evolves():
        return function(mass)
    return jax.vmap(lambda z: function(mass.at(z)))(redshifts(count))


def support(mass: Mass, count: int, farthest: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """That of all the slices up to a redshift, with the step where it is today."""
    if not mass.evolves():
        return mass.support
    low, step, top = jax.vmap(lambda z: mass.at(z).support)(jnp.minimum(redshifts(count), farthest))
    return low.min(), step[0], top.max()


def between(table: Array, log_stretch: Array, read: Callable[[Array], Array]) -> Array:
    """`read` takes the index of a slice of the table, for each node."""
    place = jnp.clip(position(log_stretch), 0, 1) * (len(table) - 1)
    first = jnp.minimum(place.astype(jnp.int32), len(table) - 2)
    return read(first) * (first + 1 - place) + read(first + 1) * (place - first)
