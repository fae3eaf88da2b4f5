"""How the S/N of a binary of given masses is distributed over spins and angles."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sirenmdc.arrays import Array, namespace
from sirenmdc.detector.grids import multilinear
from sirenmdc.detector.network import Network
from sirenmdc.detector.source import N_NUISANCE, symmetric_ratio, with_nuisance
from sirenmdc.randomness import generator, sobol

if TYPE_CHECKING:
    from sirenmdc.detector.surrogate import Surrogate

_SCORE = np.linspace(-8.0, 4.0, 385)
_SOURCES, _PER_SPIN = 2**16, 64
_STRAY = 1e-6
"""The weight of a unit Gaussian that stands for tails too rare to tabulate. It falls faster than
any prior on the distance rises, as a constant floor would not."""


class SnrDensity(NamedTuple):
    """The density of w = ln(S/N dL / sqrt(eta)), on knots in ln(total mass) and delta."""

    log_mass: Array
    delta: Array
    mean: Array
    deviation: Array
    score: Array  # (w - mean) / deviation
    density: Array  # per unit score

    @classmethod
    def build(cls, network: Network, surrogate: "Surrogate") -> "SnrDensity":
        rng = generator(0, "snr density")
        spins = sobol(rng, _SOURCES // _PER_SPIN, 2).repeat(_PER_SPIN, axis=0)
        unit = np.column_stack([sobol(rng, _SOURCES, N_NUISANCE - 2), spins])
        means, deviations, densities = [], [], []
        for w in surrogate.scan(network, with_nuisance(None, None, None, unit), _PER_SPIN):
            means.append(w.mean(axis=1, dtype=float))
            deviations.append(w.std(axis=1, dtype=float) + 1e-6)
            densities.append(list(map(_histogram, (w.T - means[-1]).T / deviations[-1][:, None])))
        log_mass, delta = surrogate.mass_axes
        mean = np.array(means)
        return cls(
            log_mass, delta, mean, np.array(deviations), _SCORE, np.array(densities, np.float32)
        )

    def __call__(self, snr: Array, total_mass: Array, delta: Array, distance: Array) -> Array:
        """The density of the true S/N, per unit S/N. It is zero for masses off the table."""
        xp = namespace(snr)
        score, deviation = self._locate(snr, total_mass, delta, distance)
        # Held at its edge's value, the table would be a floor, which the prior would outgrow.
        bulk = self._read(self.density, total_mass, delta, score) * _within(score, self.score)
        return (bulk + _STRAY * xp.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)) / (deviation * snr)

    def survival(self, observed: Array, total_mass: Array, delta: Array, distance: Array) -> Array:
        """The chance that the S/N, with its unit noise, is observed above a value."""
        step = self.score[1] - self.score[0]
        above = (np.cumsum(self.density[..., ::-1], -1)[..., ::-1] - self.density / 2) * step
        noises, weights = np.polynomial.hermite_e.hermegauss(15)
        total = 0.0
        for noise, weight in zip(noises, weights / weights.sum(), strict=True):
            score, _ = self._locate(observed - noise, total_mass, delta, distance)
            total += weight * self._read(above, total_mass, delta, score)
        return total

    def _read(self, table: Array, total_mass: Array, *others: Array) -> Array:
        point = namespace(total_mass).log(total_mass), *others
        return multilinear(table, (self.log_mass, self.delta, self.score)[: len(point)], point)

    def _locate(
        self, snr: Array, total_mass: Array, delta: Array, distance: Array
    ) -> tuple[Array, Array]:
        """The score, and the deviation, which is infinite for masses off the table."""
        xp = namespace(snr, total_mass)
        is_known = _within(xp.log(total_mass), self.log_mass) & _within(delta, self.delta)
        deviation = xp.where(is_known, self._read(self.deviation, total_mass, delta), np.inf)
        w = xp.log(snr * distance / xp.sqrt(symmetric_ratio(delta)))
        return (w - self._read(self.mean, total_mass, delta)) / deviation, deviation

    def horizon(self, snr: float) -> float:
        """Gpc: no source farther away reaches this S/N."""
        top = self.score[len(self.score) - 1 - (self.density[..., ::-1] > 0).argmax(axis=-1)]
        loudest = np.exp(self.mean + top * self.deviation) * np.sqrt(symmetric_ratio(self.delta))
        return float(loudest.max() / snr)


def _within(x: Array, axis: Array) -> Array:
    return (x >= axis[0]) & (x <= axis[-1])


def _histogram(scores: Array) -> Array:
    position = (scores - _SCORE[0]) / (_SCORE[1] - _SCORE[0])
    bins = np.clip(position + 0.5, 0, len(_SCORE) - 1).astype(np.intp)
    counts = np.bincount(bins, minlength=len(_SCORE))
    # Smoothed by about 1% in S/N, which is the scatter that the beats between modes add.
    return gaussian_filter1d(counts / (len(scores) * (_SCORE[1] - _SCORE[0])), 0.7)
