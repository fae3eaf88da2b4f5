"""The injection campaign. It never depends on the fiducial values.

Injections come from a mixture. A broad part covers all that any population can have detected. Two
parts have the shape of the public GWTC-3 population with its features softened: one out to all
redshifts, for low cuts, and one nearby, for high cuts.

They are drawn in the apparent distance, so lensing changes nothing here. One that comes while every
interferometer is down is never found, and still counts as generated.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.detector.downtime import DutyCycles, who_heard
from sirenmdc.detector.network import Network
from sirenmdc.detector.source import N_NUISANCE, Sources, with_nuisance
from sirenmdc.detector.waveform import MAX_TOTAL_MASS
from sirenmdc.io.catalogs import Draws
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator, sobol
from sirenmdc.simulate.response import Response

BLOCK = 2**18
"""Each block of injections is a Sobol sequence with a scramble of its own."""
_NOISE_REACH = 6.0
_SOFTENED = {
    "H0": 70.0, "Om0": 0.3, "R0": 1.0,
    "alpha": 2.7, "beta": 1.0, "delta_m": 8.5, "m_low": 1.7, "m_high": 115.0,
    "mu_g": 34.0, "sigma_g": 7.0, "lambda_g": 0.07,
}  # fmt: skip
BROAD_POINT = _SOFTENED | {"gamma": 1.8, "kappa": 2.5, "z_p": 2.0}
"""A point of the standard model whose sources cover those of any likely universe."""
_FAR = Population.at(BROAD_POINT)
_NEAR = Population.at(_SOFTENED | {"gamma": 0.5, "kappa": 3.0, "z_p": 0.8})
_SHARES = np.array([0.15, 0.45, 0.4])


class _Broad(NamedTuple):
    """Uniform in the logs of the two masses and in the root of the distance."""

    max_distance: float
    log_low: float = np.log(PARAMETERS["m_low"].valid[0])
    log_high: float = np.log(MAX_TOTAL_MASS)

    def draw(self, unit: Array) -> tuple[Array, Array, Array]:
        log_1 = (self.log_high - self.log_low) * np.sqrt(unit[:, 1])
        masses = np.exp(self.log_low + log_1), np.exp(self.log_low + log_1 * unit[:, 2])
        return *masses, self.max_distance * unit[:, 0] ** 2

    def density(self, mass_1: Array, mass_2: Array, distance: Array) -> Array:
        inside = (mass_1 <= MAX_TOTAL_MASS) & (distance <= self.max_distance)
        area = (self.log_high - self.log_low) ** 2 / 2
        return inside / (area * mass_1 * mass_2 * 2 * np.sqrt(distance * self.max_distance))


class Campaign:
    def __init__(
        self, network: Network, response: Response, snr_floor: float, count: int, seed: int,
        duty_cycles: DutyCycles = None,
    ) -> None:  # fmt: skip
        self.snr_floor, self.count, self.seed = snr_floor, count, seed
        self.duty_cycles = duty_cycles
        self.fast_snr = partial(response.surrogate.snr, network)
        self._broad = _Broad(response.snr_density.horizon(snr_floor - _NOISE_REACH))

    def blocks(self, shard: int = 0, n_shards: int = 1) -> Array:
        return np.array_split(np.arange(-(-self.count // BLOCK)), n_shards)[shard]

    def sources(self, block: int) -> tuple[Sources, Array, Array | None]:
        """One block of injections, the noise in their S/N, and who heard them."""
        size = int(min(BLOCK, self.count - block * BLOCK))
        rng, width = generator(self.seed, "injections", int(block)), 5 + N_NUISANCE
        unit, for_downtime = np.hsplit(
            sobol(rng, size, width + len(self.duty_cycles or ())), [width]
        )
        part = np.searchsorted(np.cumsum(_SHARES)[:-1], unit[:, 0])
        drawn = np.empty((3, size))
        for index, draw in enumerate((self._broad.draw, _FAR.draw, _NEAR.draw)):
            drawn[:, part == index] = draw(unit[part == index, 1:4])
        sources = with_nuisance(drawn[0], drawn[1], drawn[2], unit[:, 4:-1])
        return sources, ndtri(unit[:, -1]), who_heard(self.duty_cycles, for_downtime)

    def density(self, *coordinates: Array) -> Array:
        shaped = [part.rate(*coordinates) / part.yearly_count() for part in (_FAR, _NEAR)]
        return _SHARES @ [self._broad.density(*coordinates), *shaped]

    def found(self, block: int) -> tuple[Draws, Array]:
        """The injections of one block that are observed above the floor, and their S/N."""
        sources, noise, heard = self.sources(block)
        snr = self.fast_snr(sources, heard) + noise
        passed = snr > self.snr_floor
        coordinates = sources.take(passed).coordinates
        return Draws(*coordinates, np.log(self.density(*coordinates))), snr[passed]
