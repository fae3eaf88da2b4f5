"""Detect sources and measure them, under either model; and draw posterior samples from that."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import Draws
from sirenmdc.randomness import Seed, generator, uniforms
from sirenmdc.simulate.fisher_at_truth import TrueFishers
from sirenmdc.simulate.measurement import Measurements
from sirenmdc.simulate.posterior_samples import draw_posterior
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.snr_density import SnrDensity

_MODELS: dict[str, type[Measurements | TrueFishers]] = {
    "calibrated": Measurements,
    "fisher_at_truth": TrueFishers,
}


class Observations(NamedTuple):
    """The sealed public data: enough to draw posterior samples at any cut above the floor."""

    model: str
    measurements: Measurements | TrueFishers
    snr_density: SnrDensity
    snr_floor: float

    def on_device(self) -> "Observations":
        """So that `draw` does not send the table anew for each event."""
        return self._replace(snr_density=jax.device_put(jax.tree.map(np.float32, self.snr_density)))

    def draw(self, row: int, count: int, seed: int, sampler: str = "native") -> Draws:
        """One event's posterior samples. They depend on its row, and not on any cut."""
        event, rng = self.measurements.take(row), generator(seed, "posterior", row)
        if isinstance(event, Measurements):
            return draw_posterior(event, self.snr_density, count, rng)
        # Here, so that the default model does not wait for numba to load.
        from sirenmdc.simulate.fisher_samples import draw_by_emcee, draw_by_slices

        return (draw_by_emcee if sampler == "emcee" else draw_by_slices)(event, count, rng)

    def write(self, target: Path | BytesIO, attributes: hdf5.Attributes) -> None:
        header = {"model": self.model, "snr_floor": self.snr_floor}
        with hdf5.writing(target, "observations", header | dict(attributes)) as file:
            hdf5.put(file, self.measurements._asdict())
            hdf5.put(file.create_group("snr_density"), self.snr_density._asdict())

    @classmethod
    def read(cls, path: Path) -> "Observations":
        with hdf5.reading(path, "observations") as file:
            model, floor = file.attrs["model"], float(file.attrs["snr_floor"])
            measurements = hdf5.get(file, _MODELS[model])
            return cls(model, measurements, hdf5.get(file["snr_density"], SnrDensity), floor)


def observe(
    sources: Sources,
    snr: Array,
    snr_floor: float,
    model: str,
    engine: Engine,
    response: Response,
    seed: Seed,
) -> tuple[Observations, Array]:
    """Measure the sources observed above the floor, shuffled; and say which source each one is."""
    unit = uniforms(seed, "observe", range(len(snr)), 8)
    observed = snr + ndtri(unit[:, 0])
    rows = np.flatnonzero(observed > snr_floor)
    rows = rows[np.argsort(unit[rows, 1])]
    measurements: Measurements | TrueFishers
    if model == "calibrated":
        found = sources.take(rows)
        measurements = Measurements.of(found, observed[rows], response.stand_ins, unit[rows, 2:])
    else:
        measurements = TrueFishers.of(sources.take(rows), observed[rows], engine.fisher)
    return Observations(model, measurements, response.snr_density, snr_floor), rows
