"""Posterior samples and injections as weighted points, laid out for fast sums.

A weighted point is called a node, as in a quadrature rule. A catalogue's nodes are taken a block
at a time, so that memory need not grow with the number of events.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Sampler
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.io.events import EventsFile
from sirenmdc.randomness import GOLDEN
from sirenmdc.threads import spread

BLOCK = 2**24
"""The samples in a block. It is fixed, so that results do not depend on how many are held."""
BYTES_A_SAMPLE = 16


class Coordinates(NamedTuple):
    """The logarithms of the detector-frame masses and of the luminosity distance, in float32."""

    log_mass_1: Array
    log_mass_2: Array
    log_distance: Array


class Nodes(NamedTuple):
    """Group g stands for the integral exp(log_scale[g]) * sum(weight * rate) over its nodes.

    Each event is a group, and so are all the injections together. For the CPU's plain sums the
    columns may hold several sets of nodes with these offsets, one for each chain of a sampler.
    """

    log_mass_1: Array
    log_mass_2: Array
    log_distance: Array
    weight: Array  # float32: one over the density that the node was drawn under, in any unit
    offsets: Array  # group g owns the nodes offsets[g]:offsets[g + 1]
    log_scale: Array

    @classmethod
    def of_events(cls, events: Events) -> Nodes:
        return cls._of(events.samples, events.offsets, np.diff(events.offsets))

    @classmethod
    def of_injections(cls, injections: Injections) -> Nodes:
        offsets = np.array([0, len(injections.found.log_density)])
        return cls._of(injections.found, offsets, np.array([injections.total_generated]))

    @classmethod
    def _of(cls, draws: Draws, offsets: Array, n_drawn: Array) -> Nodes:
        coordinates = Coordinates(*spread(partial(np.log, dtype=np.float32), draws.coordinates))
        lowest = np.minimum.reduceat(draws.log_density, offsets[:-1])
        weight = np.repeat(lowest, np.diff(offsets))
        weight -= draws.log_density
        weight = np.exp(weight, out=weight).astype(np.float32, copy=False)
        return cls(*coordinates, weight, offsets, -np.log(n_drawn) - lowest)

    @classmethod
    def join(cls, parts: Sequence[Nodes]) -> Nodes:
        if len(parts) == 1:
            return parts[0]
        counts = (part._replace(offsets=np.diff(part.offsets)) for part in parts)
        whole = cls(*map(np.concatenate, zip(*counts, strict=True)))
        return whole._replace(offsets=np.append(0, np.cumsum(whole.offsets)))

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.log_mass_1, self.log_mass_2, self.log_distance)

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    @property
    def n_groups(self) -> int:
        return len(self.log_scale)

    def groups(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.offsets)]

    def distance_ends(self) -> Array:
        """Each group's least and greatest ln dL, as (group, 2)."""
        ends = (f.reduceat(self.log_distance, self.offsets[:-1]) for f in (np.minimum, np.maximum))
        return np.column_stack(list(ends))

    def runs(self, length: int) -> tuple[Array, Array]:
        """Offsets that cut the groups into runs of at most `length`, and the group of each run."""
        pieces = -(-np.diff(self.offsets) // length)
        group = np.repeat(np.arange(self.n_groups), pieces)
        within = np.arange(len(group)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        return np.append(self.offsets[group] + length * within, self.size), group

    def take(self, rows: Array, counts: Array, log_scale: Array) -> Nodes:
        """New groups of `counts` nodes each, from the given rows."""
        coordinates = Coordinates(*(column[rows] for column in self.coordinates))
        return Nodes(*coordinates, self.weight[rows], np.append(0, np.cumsum(counts)), log_scale)

    def subset(self, groups: Array) -> Nodes:
        """Some of the groups, which must be in rising order."""
        if len(groups) == self.n_groups:
            return self
        counts = np.diff(self.offsets)[groups]
        starts = np.repeat(self.offsets[groups] - (np.cumsum(counts) - counts), counts)
        return self.take(starts + np.arange(counts.sum()), counts, self.log_scale[groups])

    def abridged(self, most: int) -> Nodes:
        """At most so many nodes of each group, evenly spaced, to stand roughly for all."""
        counts = np.diff(self.offsets)
        kept = np.minimum(counts, most)
        group = np.repeat(np.arange(self.n_groups), kept)
        rank = np.arange(len(group)) - (np.cumsum(kept) - kept)[group]
        # A fixed stride could fall in step with a Sobol sequence, or with an ensemble's walkers.
        place = (rank + rank * GOLDEN % 1) * (counts / kept)[group]
        rows = self.offsets[group] + np.minimum(place.astype(int), counts[group] - 1)
        return self.take(rows, kept, self.log_scale + np.log(counts / kept))


def working_bytes(n_events: float, n_injections: float) -> float:
    """The memory that a fit needs besides the samples that it holds.

    That is for the libraries, a block at work, the compressed sums and the injections.
    """
    return 1.8e9 + 10_000 * n_events + 60 * n_injections


def extra_bytes(sampler: str, n_events: float) -> float:
    """The memory that NUTS needs besides, for the draws that set its scales."""
    return 30_000 * n_events * (sampler == Sampler.NUTS)


def held_samples(memory_gb: float, n_events: float, n_injections: float) -> float:
    """How many samples a fit keeps in memory: at least the block that is always there anyway."""
    spare = 1e9 * memory_gb - working_bytes(n_events, n_injections)
    return max(spare / BYTES_A_SAMPLE, 1.1 * BLOCK)


class Blocks:
    """A catalogue's events. The first blocks are held, and the rest are read at each use."""

    def __init__(self, readers: Sequence[Callable[[], Nodes]], held: float = np.inf) -> None:
        """Each reader gives one block. Blocks are kept in memory up to `held` samples in all."""
        self._readers, self.size = readers, 0
        self._held: dict[int, Nodes] = {}
        self._prepared: dict[tuple[Callable, int], Any] = {}
        scales, counts, ends, means = [], [], [], []
        for index, read in enumerate(readers):
            nodes = read()
            self.size += nodes.size
            scales.append(nodes.log_scale)
            counts.append(np.diff(nodes.offsets))
            sums = [np.add.reduceat(column, nodes.offsets[:-1]) for column in nodes.coordinates]
            means.append(np.array(sums) / counts[-1])
            ends += [nodes.log_distance.min(), nodes.log_distance.max()]
            if self.size <= held:
                self._held[index] = nodes
        self.log_scale, self.counts = np.concatenate(scales), np.concatenate(counts)
        self.means = Coordinates(*np.hstack(means))
        """Of each event's samples."""
        self._firsts = np.cumsum([0, *map(len, scales)])
        self.log_distance_range = float(min(ends)), float(max(ends))

    @classmethod
    def of(cls, events: Events | EventsFile, held: float = np.inf) -> Blocks:
        cuts = np.searchsorted(events.offsets, np.arange(0, events.offsets[-1], BLOCK))
        edges = np.unique([*cuts, len(events.offsets) - 1])
        return cls([partial(_read, events, *ends) for ends in pairwise(edges)], held)

    @classmethod
    def whole(cls, nodes: Nodes) -> Blocks:
        return cls([lambda: nodes])

    def changed(
        self, change: Callable[[Nodes], Nodes], log_distance_range: tuple[float, float]
    ) -> Blocks:
        """The same events, with their nodes changed. They keep their `means`."""
        other = copy(self)
        other._readers = [partial(_changed, change, read) for read in self._readers]
        other._held = {index: change(nodes) for index, nodes in self._held.items()}
        other.log_distance_range = log_distance_range
        return other

    def __iter__(self) -> Iterator[Nodes]:
        return map(self._block, range(len(self._readers)))

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets the held blocks, reads the others itself, and lays all out for its device."""
        readers = [None if i in self._held else read for i, read in enumerate(self._readers)]
        return vars(self) | {"_readers": readers, "_prepared": {}}

    def each[T](self, prepare: Callable[[Nodes], T], room: float = 0) -> Iterator[tuple[slice, T]]:
        """Each block's events, and what `prepare` makes of its nodes.

        That is kept for the blocks that are held, and for as many as a card has `room` for, in
        samples.
        """
        for index, (first, stop) in enumerate(pairwise(self._firsts)):
            prepared = self._prepared.get((prepare, index)) or prepare(self._block(index))
            if (index + 1) * BLOCK <= room if room else index in self._held:
                self._prepared[prepare, index] = prepared
            yield slice(first, stop), prepared

    def subsets(self, events: Array) -> Iterator[Nodes]:
        """These events, which must be in rising order, from each block that has any of them."""
        for index, (first, stop) in enumerate(pairwise(self._firsts)):
            if len(here := events[(events >= first) & (events < stop)]):
                yield self._block(index).subset(here - first)

    def _block(self, index: int) -> Nodes:
        return self._held.get(index) or self._readers[index]()


def _changed(change: Callable[[Nodes], Nodes], read: Callable[[], Nodes]) -> Nodes:
    return change(read())


def _read(events: Events | EventsFile, first: int, stop: int) -> Nodes:
    return Nodes.of_events(events.part(first, stop))
