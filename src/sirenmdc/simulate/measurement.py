"""The calibrated measurement: noisy readings of a source, with a covariance blind to the truth."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector.source import Sources
from sirenmdc.io import hdf5
from sirenmdc.randomness import Seed, uniforms
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.simulate.stand_ins import StandIns

COARSE_WIDTHS = np.array([0.2, 0.3])


class Measurements(NamedTuple):
    """Of x = (ln Mc_det, delta, ln dL), one row for each event."""

    snr: Array  # the true S/N + N(0, 1)
    coarse: Array  # x[:2] + N(0, COARSE_WIDTHS^2)
    point: Array  # x + N(0, covariance)
    covariance: Array

    def take(self, index: Array) -> "Measurements":
        return Measurements(*(column[index] for column in self))


def observe(
    sources: Sources, snr: Array, stand_ins: StandIns, snr_floor: float, seed: Seed
) -> tuple[Measurements, Array]:
    """Measure the sources observed above the floor, shuffled; and say which source each one is."""
    unit = uniforms(seed, "observe", range(len(snr)), 8)
    observed_snr = snr + ndtri(unit[:, 0])
    rows = np.flatnonzero(observed_snr > snr_floor)
    rows = rows[np.argsort(unit[rows, 1])]
    found, noise = sources.take(rows), ndtri(unit[rows, 3:])

    x = np.column_stack([np.log(found.chirp_mass), found.delta, np.log(found.luminosity_distance)])
    coarse = x[:, :2] + COARSE_WIDTHS * noise[:, :2]
    covariance = stand_ins.covariance(coarse, observed_snr[rows], unit[rows, 2])
    point = x + np.einsum("nij,nj->ni", np.linalg.cholesky(covariance), noise[:, 2:])
    return Measurements(observed_snr[rows], coarse, point, covariance), rows


class Observations(NamedTuple):
    """The sealed public data: enough to draw posterior samples at any cut above the floor."""

    measurements: Measurements
    snr_density: SnrDensity
    observing_time_yr: float
    snr_floor: float

    def write(self, target: Path | BytesIO, attributes: hdf5.Attributes) -> None:
        header = {"observing_time_yr": self.observing_time_yr, "snr_floor": self.snr_floor}
        with hdf5.writing(target, "observations", header | dict(attributes)) as file:
            hdf5.put(file, self.measurements._asdict())
            hdf5.put(file.create_group("snr_density"), self.snr_density._asdict())

    @classmethod
    def read(cls, path: Path) -> "Observations":
        with hdf5.reading(path, "observations") as file:
            return cls(
                hdf5.get(file, Measurements),
                hdf5.get(file["snr_density"], SnrDensity),
                float(file.attrs["observing_time_yr"]),
                float(file.attrs["snr_floor"]),
            )
