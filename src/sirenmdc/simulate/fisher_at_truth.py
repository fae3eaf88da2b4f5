"""The study's measurement: a Gaussian centred on the true source, with its Fisher matrix.

It is kept to reproduce the study and to measure its bias. The centre has no scatter and the
covariance tells of the truth, so these are not the posteriors of any data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.matrices import semidefinite
from sirenmdc.detector.source import Sources, gwfast_jacobian, gwfast_point


class TrueFishers(NamedTuple):
    """In GWFAST's eleven parameters, one row for each event."""

    snr: Array  # observed
    centre: Array
    fisher: Array

    @classmethod
    def of(cls, sources: Sources, snr: Array, fisher: Callable[[Sources], Array]) -> "TrueFishers":
        if len(snr) == 0:
            return cls(snr, np.empty((0, 11)), np.empty((0, 11, 11)))
        matrices = semidefinite(fisher(sources) * gwfast_jacobian(sources))
        return cls(snr, gwfast_point(sources), matrices)

    def take(self, index: Array) -> "TrueFishers":
        return TrueFishers(*(column[index] for column in self))
