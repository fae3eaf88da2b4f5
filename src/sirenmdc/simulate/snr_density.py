"""How the S/N of a binary of given masses is distributed over spins and angles."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sirenmdc.arrays import Array, namespace
from sirenmdc.detector import downtime
from sirenmdc.detector.grids import multilinear
from sirenmdc.detector.network import Network
from sirenmdc.detector.source import N_NUISANCE, Sources, symmetric_ratio, with_nuisance
from sirenmdc.randomness import generator, sobol

if TYPE_CHECKING:
    from sirenmdc.detector.surrogate import Surrogate

_SCORE = np.linspace(-8.0, 4.0, 385)
_SOURCES, _PER_SPIN = 2**16, 64
_FEW_SOURCES, _FEW_PER_SPIN, _STRIDES = 2**11, 8, (4, 3)
"""With downtime there are many tables to make. The mean and the deviation then come from fewer
sources, and the density of the score, which makes up for their error, is at fewer knots."""
_STRAY = 1e-6
"""The weight of a unit Gaussian that stands for tails too rare to tabulate. It falls faster than
any prior on the distance rises, as a constant floor would not."""


class SnrDensity(NamedTuple):
    """The density of w = ln(S/N dL / sqrt(eta)), on knots in ln(total mass) and delta.

    With downtime `mean`, `deviation` and `density` have a first axis over `downtime.patterns`, and
    `of_pattern` gives the table to read.
    """

    log_mass: Array
    delta: Array
    mean: Array
    deviation: Array
    score: Array  # (w - mean) / deviation
    density: Array  # per unit score

    @classmethod
    def build(cls, network: Network, surrogate: Surrogate) -> SnrDensity:
        means, deviations, densities = [], [], []
        for w in surrogate.scan(network, _orientations(_SOURCES, _PER_SPIN), _PER_SPIN):
            mean, deviation = _moments(w)
            means.append(mean)
            deviations.append(deviation)
            densities.append(_histograms(w, mean, deviation))
        return cls._of(surrogate, means, deviations, densities)

    @classmethod
    def build_for_downtime(cls, network: Network, surrogate: Surrogate) -> SnrDensity:
        many, few = _orientations(_SOURCES, _PER_SPIN), _orientations(_FEW_SOURCES, _FEW_PER_SPIN)
        means, deviations, densities = [], [], []
        for pattern in downtime.patterns(len(network)):
            rough = surrogate.scan(network, few, _FEW_PER_SPIN, pattern)
            moments = np.array(list(map(_moments, rough)))
            means.append(moments[:, 0])
            deviations.append(moments[:, 1])
            sparse = surrogate.scan(network, many, _PER_SPIN, pattern, _STRIDES)
            at_knots = zip(sparse, moments[:: _STRIDES[0], :, :: _STRIDES[1]], strict=True)
            densities.append(np.array([_histograms(w, *both) for w, both in at_knots], "f4"))
        return cls._of(surrogate, means, deviations, densities)

    @classmethod
    def _of(cls, surrogate: Surrogate, mean: list, deviation: list, density: list) -> SnrDensity:
        tables = np.array(mean), np.array(deviation), _SCORE, np.array(density, np.float32)
        return cls(*surrogate.mass_axes, *tables)

    def of_pattern(self, index: int) -> SnrDensity:
        """Return the table at this place in `downtime.patterns`. Without downtime there is one."""
        if self.mean.ndim == 2:
            return self
        return self._replace(
            mean=self.mean[index], deviation=self.deviation[index], density=self.density[index]
        )

    def by_pattern(self, heard: Array | None, count: int) -> Iterator[tuple[Array, SnrDensity]]:
        """Yield the rows of the events that share a pattern, and their table."""
        indices = np.zeros(count, int) if heard is None else downtime.pattern_index(heard)
        for index in np.unique(indices):
            yield np.flatnonzero(indices == index), self.of_pattern(index)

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

    def log_distance(self, snr: Array, total_mass: Array, delta: Array) -> tuple[Array, Array]:
        """Return the mean and the deviation of the ln dL at which a binary has this S/N."""
        mean, deviation = (
            self._read(one, total_mass, delta) for one in (self.mean, self.deviation)
        )
        xp = namespace(mean)
        return mean + xp.log(xp.sqrt(symmetric_ratio(delta)) / snr), deviation

    def _read(self, table: Array, total_mass: Array, *others: Array) -> Array:
        point = namespace(total_mass).log(total_mass), *others
        along_mass, along_delta = self._strides(table)
        axes = self.log_mass[::along_mass], self.delta[::along_delta], self.score
        return multilinear(table, axes[: len(point)], point)

    def _strides(self, table: Array) -> tuple[int, int]:
        return (1, 1) if len(table) == len(self.log_mass) else _STRIDES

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
        _, delta, mean, deviation, score, density = self.of_pattern(-1)
        top = score[len(score) - 1 - (density[..., ::-1] > 0).argmax(axis=-1)]
        top = np.kron(top, np.ones(self._strides(density)))[: len(mean), : len(delta)]
        loudest = np.exp(mean + top * deviation) * np.sqrt(symmetric_ratio(delta))
        return float(loudest.max() / snr)


def _within(x: Array, axis: Array) -> Array:
    return (x >= axis[0]) & (x <= axis[-1])


def _orientations(count: int, per_spin: int) -> Sources:
    """Return sources that have only angles and spins. Each run of `per_spin` shares its spins."""
    rng = generator(0, "snr density")
    spins = sobol(rng, count // per_spin, 2).repeat(per_spin, axis=0)
    unit = np.column_stack([sobol(rng, count, N_NUISANCE - 2), spins])
    return with_nuisance(None, None, None, unit)


def _moments(w: Array) -> tuple[Array, Array]:
    return w.mean(axis=1, dtype=float), w.std(axis=1, dtype=float) + 1e-6


def _histograms(w: Array, mean: Array, deviation: Array) -> list[Array]:
    """Return the density of the score at each knot in delta, from w as (knot, source)."""
    return list(map(_histogram, (w - mean[:, None]) / deviation[:, None]))


def _histogram(scores: Array) -> Array:
    position = (scores - _SCORE[0]) / (_SCORE[1] - _SCORE[0])
    bins = np.clip(position + 0.5, 0, len(_SCORE) - 1).astype(np.intp)
    counts = np.bincount(bins, minlength=len(_SCORE))
    # Smoothed by about 1% in S/N, which is the scatter that the beats between modes add.
    return gaussian_filter1d(counts / (len(scores) * (_SCORE[1] - _SCORE[0])), 0.7)
