"""Detect sources and measure them, under any model; and draw posterior samples from that."""

from collections.abc import Iterator, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector import downtime
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import Samples
from sirenmdc.randomness import Seed, uniforms
from sirenmdc.simulate.measurement.calibrated import Readings
from sirenmdc.simulate.measurement.fisher_at_truth import TrueFishers
from sirenmdc.simulate.measurement.interface import Detections, Measurements, Sampling
from sirenmdc.simulate.measurement.strain import Strains
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.snr_density import SnrDensity

_MODELS: dict[str, type[Measurements]] = {
    "calibrated": Readings,
    "fisher_at_truth": TrueFishers,
    "strain": Strains,
}
_SNR_REACH = 1.25
"""A model's S/N is at most this many times the engine's."""
_IN_FLIGHT = 256
"""The number of events whose samples are in memory at once."""


class Observations(NamedTuple):
    """The sealed public data: enough to draw posterior samples at any cut above the floor."""

    model: str
    measurements: Measurements
    snr_density: SnrDensity
    snr_floor: float
    heard: Array | None = None  # as in `downtime.py`

    def draw(
        self, rows: Sequence[int], count: int, seed: int, sampler: str = "native"
    ) -> Iterator[Samples]:
        """Yield the posterior samples of the events in these rows, whatever the cut."""

        @cache  # A table goes to JAX's device once, and not anew for each event.
        def on_device(index: int) -> SnrDensity:
            return jax.device_put(jax.tree.map(np.float32, self.snr_density.of_pattern(index)))

        def snr_density(row: int) -> SnrDensity:
            return on_device(0 if self.heard is None else downtime.pattern_index(self.heard[row]))

        sampling = Sampling(count, seed, sampler, snr_density)
        for first in range(0, len(rows), _IN_FLIGHT):
            yield from self.measurements.draw(rows[first : first + _IN_FLIGHT], sampling)

    def write(self, target: Path | BytesIO, attributes: hdf5.Attributes) -> None:
        header = {"model": self.model, "snr_floor": self.snr_floor}
        with hdf5.writing(target, "observations", header | dict(attributes)) as file:
            hdf5.put(file, self.measurements._asdict())
            hdf5.put(file, {} if self.heard is None else {"heard": self.heard})
            hdf5.put(file.create_group("snr_density"), self.snr_density._asdict())

    @classmethod
    def read(cls, path: Path) -> Observations:
        with hdf5.reading(path, "observations") as file:
            model, floor = file.attrs["model"], float(file.attrs["snr_floor"])
            measurements = hdf5.get(file, _MODELS[model])
            heard = file["heard"][()] if "heard" in file else None
            return cls(model, measurements, hdf5.get(file["snr_density"], SnrDensity), floor, heard)


def observe(
    sources: Sources,
    snr: Array,
    snr_floor: float,
    model: str,
    engine: Engine,
    response: Response,
    seed: Seed,
    heard: Array | None = None,
) -> tuple[Observations, Array]:
    """Measure the sources observed above the floor, shuffled; and say which source each one is.

    With downtime, `snr` is that in the interferometers that heard each source.
    """
    unit = uniforms(seed, "observe", range(len(snr)), 8)
    observed = snr + (noise := ndtri(unit[:, 0]))
    near = np.flatnonzero(_SNR_REACH * snr + noise > snr_floor)
    candidates = sources.take(near), snr[near], downtime.take(heard, near)
    observed[near] = _MODELS[model].true_snr(*candidates, engine) + noise[near]
    rows = np.flatnonzero(observed > snr_floor)
    rows = rows[np.argsort(unit[rows, 1])]
    heard = downtime.take(heard, rows)
    detections = Detections(sources.take(rows), observed[rows], unit[rows, 2:], heard)
    measurements = _MODELS[model].of(detections, engine, response)
    return Observations(model, measurements, response.snr_density, snr_floor, heard), rows
