"""A catalogue's events, a block at a time, so that memory need not grow with their number."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Method
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.io.catalogs import Events
from sirenmdc.io.events import EventsFile

BLOCK = 2**24
"""Samples. It is fixed, so that results do not depend on how many blocks are held."""
BYTES_A_SAMPLE = 16

T = TypeVar("T")


def working_bytes(n_events: float, n_injections: float) -> float:
    """What a fit needs besides the samples that it holds: the libraries, a block at work, the
    compressed sums and the injections.
    """
    return 1.8e9 + 10_000 * n_events + 60 * n_injections


def extra_bytes(method: str, n_events: float) -> float:
    """What `latent` needs besides, for the draws that set its scales."""
    return 30_000 * n_events * (method == Method.LATENT)


def held_samples(memory_gb: float, n_events: float, n_injections: float) -> float:
    """Never fewer than a block's, which would be in memory all the time anyway."""
    spare = 1e9 * memory_gb - working_bytes(n_events, n_injections)
    return max(spare / BYTES_A_SAMPLE, 1.1 * BLOCK)


class Blocks:
    """The first blocks are held, up to a number of samples, and the rest are read at each use."""

    def __init__(self, readers: Sequence[Callable[[], Nodes]], held: float = np.inf) -> None:
        self._readers, self.size = readers, 0
        self._held: dict[int, Nodes] = {}
        self._prepared: dict[tuple[Callable, int], Any] = {}
        scales, ends = [], []
        for index, read in enumerate(readers):
            nodes = read()
            self.size += nodes.size
            scales.append(nodes.log_scale)
            ends += [nodes.log_distance.min(), nodes.log_distance.max()]
            if self.size <= held:
                self._held[index] = nodes
        self.log_scale, self._firsts = np.concatenate(scales), np.cumsum([0, *map(len, scales)])
        self.log_distance_range = float(min(ends)), float(max(ends))

    @classmethod
    def of(cls, events: Events | EventsFile, held: float = np.inf) -> "Blocks":
        cuts = np.searchsorted(events.offsets, np.arange(0, events.offsets[-1], BLOCK))
        edges = np.unique([*cuts, len(events.offsets) - 1])
        return cls([partial(_read, events, *ends) for ends in pairwise(edges)], held)

    @classmethod
    def whole(cls, nodes: Nodes) -> "Blocks":
        return cls([lambda: nodes])

    def __iter__(self) -> Iterator[Nodes]:
        return map(self._block, range(len(self._readers)))

    def each(self, prepare: Callable[[Nodes], T]) -> Iterator[T]:
        """What `prepare` makes of each block. That of a held block is held too."""
        for index in range(len(self._readers)):
            prepared = self._prepared.get((prepare, index)) or prepare(self._block(index))
            if index in self._held:
                self._prepared[prepare, index] = prepared
            yield prepared

    def sorted_subsets(self, events: Array) -> Iterator[Nodes]:
        """Of each block that has any of these events, which must be in rising order."""
        for index, (first, stop) in enumerate(pairwise(self._firsts)):
            if len(here := events[(events >= first) & (events < stop)]):
                yield self._block(index).sorted_subset(here - first)

    def _block(self, index: int) -> Nodes:
        return self._held.get(index) or self._readers[index]()


def _read(events: Events | EventsFile, first: int, stop: int) -> Nodes:
    return Nodes.of_events(events.part(first, stop))
