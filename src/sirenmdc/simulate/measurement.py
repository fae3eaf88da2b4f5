"""The calibrated measurement: noisy readings of a source, with a covariance blind to the truth."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector.source import Sources
from sirenmdc.simulate.stand_ins import StandIns

COARSE_WIDTHS = np.array([0.2, 0.3])


class Measurements(NamedTuple):
    """Of x = (ln Mc_det, delta, ln dL), one row for each event."""

    snr: Array  # the true S/N + N(0, 1)
    coarse: Array  # x[:2] + N(0, COARSE_WIDTHS^2)
    point: Array  # x + N(0, covariance)
    covariance: Array

    @classmethod
    def of(cls, sources: Sources, snr: Array, stand_ins: StandIns, unit: Array) -> "Measurements":
        """From the observed S/N, and (n, 6) uniform numbers."""
        distance, noise = sources.luminosity_distance, ndtri(unit[:, 1:])
        x = np.column_stack([np.log(sources.chirp_mass), sources.delta, np.log(distance)])
        coarse = x[:, :2] + COARSE_WIDTHS * noise[:, :2]
        covariance = stand_ins.covariance(coarse, snr, unit[:, 0])
        point = x + np.einsum("nij,nj->ni", np.linalg.cholesky(covariance), noise[:, 2:])
        return cls(snr, coarse, point, covariance)

    def take(self, index: Array) -> "Measurements":
        return Measurements(*(column[index] for column in self))
