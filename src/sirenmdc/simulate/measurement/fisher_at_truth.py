"""The study's measurement: a Gaussian centred on the true source, with its Fisher matrix.

It is kept to reproduce the study and to measure its bias. The centre has no scatter and the
covariance tells of the truth, so these are not the posteriors of any data.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.matrices import semidefinite
from sirenmdc.detector.source import Sources, gwfast_jacobian, gwfast_point
from sirenmdc.io.catalogs import Samples
from sirenmdc.simulate.measurement.interface import Detections, Sampling
from sirenmdc.simulate.response import Response


class TrueFishers(NamedTuple):
    """In GWFAST's eleven parameters, one row for each event."""

    snr: Array  # observed
    centre: Array
    fisher: Array

    @staticmethod
    def true_snr(sources: Sources, snr: Array, heard: Array | None, engine: Engine) -> Array:
        return snr

    @classmethod
    def of(cls, detections: Detections, engine: Engine, response: Response) -> TrueFishers:
        sources, snr = detections.sources, detections.snr
        if len(snr) == 0:
            return cls(snr, np.empty((0, 11)), np.empty((0, 11, 11)))
        matrices = semidefinite(engine.fisher(sources, detections.heard) * gwfast_jacobian(sources))
        return cls(snr, gwfast_point(sources), matrices)

    def draw(self, rows: Sequence[int], sampling: Sampling) -> list[Samples]:
        # Here, so that the default model does not wait for numba to load.
        from sirenmdc.simulate.measurement.fisher_samples import draw_by_emcee, draw_by_slices

        sampler = draw_by_emcee if sampling.sampler == "emcee" else draw_by_slices
        return sampling.each(lambda row, rng: sampler(self.take(row), sampling.size, rng), rows)

    @property
    def uses_jax(self) -> bool:
        return False

    @property
    def is_slow(self) -> bool:
        return False

    def take(self, index: Array) -> TrueFishers:
        return TrueFishers(*(column[index] for column in self))
