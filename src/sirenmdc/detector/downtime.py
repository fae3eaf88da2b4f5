"""Interferometers that are not always up.

Each is up by itself, for a share of the time that is its duty cycle. `heard` says which of them
heard each source: it is boolean, as (source, interferometer), in the order of the network. It is
None where there is no downtime. One of its rows is called a pattern.
"""

from collections.abc import Sequence

import numpy as np

from sirenmdc.arrays import Array

MAX_INTERFEROMETERS = 10
"""Of a network with downtime, since each of its 2^n patterns has a table."""

DutyCycles = Sequence[float] | None
"""One for each interferometer, or None if all are always up."""


def who_heard(duty_cycles: DutyCycles, unit: Array) -> Array | None:
    """Return `heard`, from uniform numbers of its shape."""
    return None if duty_cycles is None else unit < np.asarray(duty_cycles)


def patterns(n_interferometers: int) -> Array:
    """Return every pattern in which some interferometer is up. The last has all of them up."""
    numbers = np.arange(1, 2**n_interferometers)[:, None]
    return (numbers >> np.arange(n_interferometers) & 1).astype(bool)


def pattern_index(heard: Array) -> Array:
    """Return the place in `patterns` of one pattern, or of each row's."""
    return heard @ 2 ** np.arange(heard.shape[-1]) - 1


def take(heard: Array | None, rows: Array) -> Array | None:
    """Return the patterns of some of the sources."""
    return None if heard is None else heard[rows]
