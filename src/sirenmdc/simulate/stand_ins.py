"""A library of Fisher matrices, from which a measurement takes its covariance.

A covariance computed at the true source would carry information that the posterior ignores, and
bias the fit. A stand-in is picked from observed numbers and fresh random ones alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.matrices import inverse, semidefinite
from sirenmdc.detector.source import (
    N_NUISANCE,
    NUISANCE_RANGES,
    Sources,
    component_masses,
    with_nuisance,
)
from sirenmdc.randomness import generator

_LOG_CHIRP_MASS = np.linspace(np.log(1.5), np.log(2000.0), 37)
_DELTA = np.linspace(0.0, 0.9, 7)
_PER_CELL = 16
_CANDIDATES = 32
_PRIOR_PRECISION = np.diag(np.r_[1.0, 0.3**-2, 1.0, 12 / NUISANCE_RANGES**2])


class StandIns(NamedTuple):
    """With downtime, each member has a matrix for each interferometer, along one more axis."""

    fisher: Array  # at unit S/N, on (cell in chirp mass, cell in delta, member, 11, 11)

    @classmethod
    def build(cls, snr: Callable[[Sources], Array], fisher: Callable[[Sources], Array]) -> StandIns:
        """`snr` only steers the choice of orientations, and may be approximate.

        `fisher` gives the network's matrix of each source, or one for each interferometer.
        """
        rng = generator(0, "stand-ins")
        shape = len(_LOG_CHIRP_MASS) - 1, len(_DELTA) - 1, _PER_CELL
        row, column, _ = np.indices(shape).reshape(3, -1)
        chirp_mass = np.exp(rng.uniform(_LOG_CHIRP_MASS[row], _LOG_CHIRP_MASS[row + 1]))
        masses = component_masses(chirp_mass, rng.uniform(_DELTA[column], _DELTA[column + 1]))
        mass_1, mass_2 = np.repeat(masses, _CANDIDATES, axis=1)
        unit = rng.random((len(mass_1), N_NUISANCE))
        candidates = with_nuisance(mass_1, mass_2, np.ones_like(mass_1), unit)
        # An orientation is detected in proportion to the volume that it can be heard in.
        volume = snr(candidates).reshape(-1, _CANDIDATES) ** 3
        winner = (volume / rng.exponential(size=volume.shape)).argmax(axis=1)
        matrices = fisher(candidates.take(np.arange(len(winner)) * _CANDIDATES + winner))
        # The entry for ln dL is the squared S/N, which is 0 below the band.
        snr_squared = matrices[..., 2:3, 2:3].sum(axis=1, keepdims=True) + 1e-300
        return cls(semidefinite(matrices / snr_squared).reshape(*shape, *matrices.shape[1:]))

    def covariance(
        self, coarse: Array, snr: Array, unit: Array, heard: Array | None = None
    ) -> Array:
        """(n, 3, 3) in (ln Mc_det, delta, ln dL), for coarse readings of the first two."""
        row = np.digitize(coarse[:, 0], _LOG_CHIRP_MASS[1:-1])
        column = np.digitize(coarse[:, 1], _DELTA[1:-1])
        if heard is None:
            fisher = self.fisher[row, column, (unit * _PER_CELL).astype(int)]
        else:
            fisher = self._as_heard(row, column, unit, heard)
        return inverse(fisher * snr[:, None, None] ** 2 + _PRIOR_PRECISION)[:, :3, :3]

    def _as_heard(self, row: Array, column: Array, unit: Array, heard: Array) -> Array:
        """Return a member's matrix in the interferometers that were up, at unit S/N in those.

        Its chance follows the volume in which they hear it, over that of the whole network.
        """
        snr_squared = np.einsum("nmd,nd->nm", self.fisher[..., 2, 2][row, column], heard) + 1e-100
        volumes = np.cumsum(snr_squared**1.5, axis=1)
        member = np.sum(volumes[:, :-1] < unit[:, None] * volumes[:, -1:], axis=1)
        fisher = sum(
            self.fisher[row, column, member, index] * is_up[:, None, None]
            for index, is_up in enumerate(heard.T)
        )
        return fisher / snr_squared[np.arange(len(member)), member, None, None]
