"""Samples or injections as weighted points, laid out for fast sums."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.catalogs import Draws, Events, Injections

_BITS = 10
_SPREAD = np.sum(
    [(np.arange(2**_BITS) >> bit & 1) << 3 * bit for bit in range(_BITS)], axis=0, dtype=np.int32
)


class Nodes(NamedTuple):
    """Group g is the integral exp(log_scale[g]) * sum(weight * rate) over its nodes.

    Each event is a group, and so are all the injections together.
    """

    log_mass_1: Array  # detector frame; this and the next three are float32
    log_mass_2: Array
    log_distance: Array
    weight: Array
    offsets: Array
    log_scale: Array

    @classmethod
    def of_events(cls, events: Events) -> "Nodes":
        return cls._of(events.samples, events.offsets, np.diff(events.offsets))

    @classmethod
    def of_injections(cls, injections: Injections) -> "Nodes":
        offsets = np.array([0, len(injections.found.log_density)])
        return cls._of(injections.found, offsets, np.array([injections.total_generated]))

    @classmethod
    def _of(cls, draws: Draws, offsets: Array, n_drawn: Array) -> "Nodes":
        log_mass_1, log_mass_2, log_distance = (np.log(x, dtype=np.float32) for x in draws[:3])
        lowest = np.minimum.reduceat(draws.log_density, offsets[:-1])
        weight = np.repeat(lowest, np.diff(offsets))
        weight -= draws.log_density
        weight = np.exp(weight, out=weight).astype(np.float32, copy=False)
        log_scale = -np.log(n_drawn) - lowest
        return cls(log_mass_1, log_mass_2, log_distance, weight, offsets, log_scale)

    @classmethod
    def join(cls, parts: Sequence["Nodes"]) -> "Nodes":
        if len(parts) == 1:
            return parts[0]
        counts = (part._replace(offsets=np.diff(part.offsets)) for part in parts)
        whole = cls(*map(np.concatenate, zip(*counts, strict=True)))
        return whole._replace(offsets=np.append(0, np.cumsum(whole.offsets)))

    @property
    def size(self) -> int:
        return len(self.weight)

    @property
    def n_groups(self) -> int:
        return len(self.log_scale)

    def groups(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.offsets)]

    def runs(self, length: int) -> tuple[Array, Array]:
        """Offsets that cut the groups into runs of at most `length`, and the group of each run."""
        pieces = -(-np.diff(self.offsets) // length)
        group = np.repeat(np.arange(self.n_groups), pieces)
        within = np.arange(len(group)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        return np.append(self.offsets[group] + length * within, self.size), group

    def take(self, rows: Array, counts: Array, log_scale: Array) -> "Nodes":
        """New groups of `counts` nodes each, from the given rows."""
        log_mass_1, log_mass_2, log_distance, weight = (column[rows] for column in self[:4])
        offsets = np.append(0, np.cumsum(counts))
        return Nodes(log_mass_1, log_mass_2, log_distance, weight, offsets, log_scale)

    def sorted_subset(self, groups: Array) -> "Nodes":
        """Each group in Morton order, so that neighbouring rows are alike."""
        rows = np.concatenate([self._along_curve(*self.offsets[g : g + 2]) for g in groups])
        return self.take(rows, np.diff(self.offsets)[groups], self.log_scale[groups])

    def _along_curve(self, start: int, stop: int) -> Array:
        log_mass_1, log_mass_2, log_distance = (column[start:stop] for column in self[:3])
        # Roughly ln(1 + z): the rate changes fastest with the source-frame masses.
        shift = 0.7 * np.log1p(0.2 * np.exp(log_distance))
        axes = np.stack([0.2 * log_distance, log_mass_2 - shift, log_mass_1 - shift])
        axes -= axes.min(axis=1, keepdims=True)
        axes *= (2**_BITS - 1) / (axes.max() + 1e-6)
        first, second, third = _SPREAD.take(axes.astype(np.int16))
        return start + np.argsort(first | second << 1 | third << 2)
