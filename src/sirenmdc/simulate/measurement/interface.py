"""What a measurement model is given, and what it must give back.

A model turns detected sources into *measurements*, which are sealed and public, and later turns
those into posterior samples, with no other knowledge of the sources.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.io.catalogs import Draws, Samples
from sirenmdc.randomness import generator
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.threads import spread


class Detections(NamedTuple):
    """The sources that were observed above the floor, one row for each. They are secret."""

    sources: Sources
    snr: Array  # observed: the true S/N + N(0, 1)
    unit: Array  # (n, 6) uniform numbers, from which a model takes all its noise
    heard: Array | None = None  # by which interferometers, as in `downtime.py`; this is made public


class Sampling(NamedTuple):
    """How posterior samples are to be drawn. All of it is public."""

    size: int  # the number of samples for each event
    seed: int
    sampler: str
    snr_density: Callable[[int], SnrDensity]  # of the interferometers that heard a row's event

    def generator(self, row: int) -> np.random.Generator:
        """Return an event's random numbers, which depend on its row and not on any cut."""
        return generator(self.seed, "posterior", row)

    def each(
        self, draw: Callable[[int, np.random.Generator], Draws], rows: Sequence[int]
    ) -> list[Samples]:
        """Call `draw` with each row and its random numbers, on all of this job's threads."""
        return spread(lambda row: Samples(draw(row, self.generator(row))), rows)


class Measurements(Protocol):
    """A measurement model: a NamedTuple of arrays, each of them a dataset of the sealed file."""

    @property
    def snr(self) -> Array:
        """The observed S/N of each event."""

    @staticmethod
    def true_snr(sources: Sources, snr: Array, heard: Array | None, engine: Engine) -> Array:
        """Return the S/N of these sources under the model, given that from the engine."""

    @classmethod
    def of(cls, detections: Detections, engine: Engine, response: Response) -> Self:
        """Measure the sources."""

    def draw(self, rows: Sequence[int], sampling: Sampling) -> list[Samples]:
        """Draw the posterior samples of the events in these rows."""

    @property
    def uses_jax(self) -> bool:
        """Whether `draw` runs on JAX's device, and not always on the CPU."""

    @property
    def is_slow(self) -> bool:
        """Whether an event's samples cost enough to be kept, and not drawn again for each cut."""

    def _asdict(self) -> dict[str, Any]: ...
