"""The calibrated measurement: noisy readings of a source, with a covariance blind to the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.io.catalogs import Draws, Samples
from sirenmdc.simulate.measurement.calibrated_samples import COARSE_WIDTHS, draw_posterior
from sirenmdc.simulate.measurement.interface import Detections, Sampling
from sirenmdc.simulate.response import Response


class Readings(NamedTuple):
    """Of x = (ln Mc_det, delta, ln dL), one row for each event."""

    snr: Array  # the true S/N + N(0, 1)
    coarse: Array  # x[:2] + N(0, COARSE_WIDTHS^2)
    point: Array  # x + N(0, covariance)
    covariance: Array

    @staticmethod
    def true_snr(sources: Sources, snr: Array, heard: Array | None, engine: Engine) -> Array:
        return snr

    @classmethod
    def of(cls, detections: Detections, engine: Engine, response: Response) -> Readings:
        sources, snr, unit = detections.sources, detections.snr, detections.unit
        distance, noise = sources.luminosity_distance, ndtri(unit[:, 1:])
        x = np.column_stack([np.log(sources.chirp_mass), sources.delta, np.log(distance)])
        coarse = x[:, :2] + COARSE_WIDTHS * noise[:, :2]
        covariance = response.stand_ins.covariance(coarse, snr, unit[:, 0], detections.heard)
        point = x + np.einsum("nij,nj->ni", np.linalg.cholesky(covariance), noise[:, 2:])
        return cls(snr, coarse, point, covariance)

    def draw(self, rows: Sequence[int], sampling: Sampling) -> list[Samples]:
        def one(row: int, rng: np.random.Generator) -> Draws:
            return draw_posterior(self.take(row), sampling.snr_density(row), sampling.size, rng)

        return sampling.each(one, rows)

    @property
    def uses_jax(self) -> bool:
        return True

    @property
    def is_slow(self) -> bool:
        return False

    def take(self, index: Array) -> Readings:
        return Readings(*(column[index] for column in self))
