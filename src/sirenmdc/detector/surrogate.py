"""S/N without a waveform for each source.

The S/N is exactly proportional to 1/dL. Its square is a quadratic form in the modes' angular
factors, whose coefficients are inner products of modes: smooth functions of masses and spins,
tabulated here. Left out are the beats between modes of different m and the Earth's rotation.
Both scatter single sources, and average out over spins and sky positions.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, in_batches, namespace
from sirenmdc.detector import waveform
from sirenmdc.detector.grids import multilinear, unbiased_knots
from sirenmdc.detector.network import Network
from sirenmdc.detector.noise import F_MIN, NoiseCurve
from sirenmdc.detector.source import SOLAR_MASS_S, Sources, symmetric_ratio

_LOG_MASS = np.linspace(np.log(2.0), np.log(0.97 * waveform.MAX_TOTAL_MASS), 144)
_DELTA = np.linspace(0.0, 0.99, 23)
_SPIN = np.linspace(-1.0, 1.0, 13)
_AXES = (_LOG_MASS, _DELTA, _SPIN, _SPIN)
_FIRST, _SECOND = np.array([(1, 1), (0, 0), (2, 2), (3, 3), (4, 4), (5, 5), (1, 2), (3, 4)]).T
"""The pairs of modes with equal m, (2,2) with itself first."""
_PIECES = 3
_BATCH = 2**14


class Surrogate(NamedTuple):
    """For each noise curve, on (total mass, delta, chi_1, chi_2, pair of modes), at 1 Gpc.

    Each pair holds its inner product over P, the summed power of the modes. That of (2,2) follows
    from the others, and its place holds ln(P / eta).
    """

    table: Array

    @property
    def mass_axes(self) -> tuple[Array, Array]:
        """The knots in ln(total mass) and in delta."""
        return _AXES[:2]

    @classmethod
    def build(cls, network: Network) -> Surrogate:
        # Waveforms scale with the total mass, so those of one solar mass serve for all.
        lowest = F_MIN * np.exp(_LOG_MASS[0])
        edges = np.geomspace(
            lowest, waveform.MF_MAX / SOLAR_MASS_S, _PIECES * waveform.N_FREQUENCIES + 1
        )
        delta, chi_1, chi_2 = np.array(list(product(*_AXES[1:]))).T
        intrinsic = np.column_stack([(1 + delta) / 2, (1 - delta) / 2, chi_1, chi_2])
        pieces = np.sqrt(edges[1:] * edges[:-1]).reshape(_PIECES, 1, -1).repeat(waveform.BATCH, 1)
        power = np.concatenate(
            [in_batches(partial(_products, f), intrinsic, waveform.BATCH) for f in pieces], -1
        )
        mass = np.exp(_LOG_MASS)[:, None]
        tables = []
        for curve in _curves(network):
            gram = np.tensordot(curve.weights(edges / mass) * mass**4, power, (1, 2))
            total = gram[..., _FIRST == _SECOND].sum(axis=-1)
            total += 1e-12 * total.max()  # A detector may be deaf to the heaviest binaries.
            table = gram / total[..., None]
            table[..., 0] = np.log(total / symmetric_ratio(delta))
            tables.append(unbiased_knots(table.reshape(*map(len, _AXES), -1), len(_AXES)))
        return cls(np.stack(tables).astype(np.float32))

    @float64
    def snr(self, network: Network, sources: Sources, heard: Array | None = None) -> Array:
        """With `heard`, a source counts only in the interferometers that are up."""
        batch = partial(_snr, network, jnp.asarray(self.table))
        columns = sources if heard is None else (*sources, heard)
        return in_batches(batch, np.column_stack(columns), _BATCH)

    def scan(
        self, network: Network, sources: Sources, per_spin: int, pattern: Array | None = None,
        strides: tuple[int, int] = (1, 1),
    ) -> Iterator[Array]:  # fmt: skip
        """For each knot in total mass, ln(S/N / sqrt(eta)) at 1 Gpc, as (delta, source).

        Only the sources' spins and angles count, and each run of `per_spin` sources takes the
        spins of its first. A `pattern` leaves out the interferometers that are down, and `strides`
        skip knots in mass and in delta.
        """
        angular = _angular_factors(network, sources, pattern)
        angular = angular.reshape(len(angular), -1, per_spin, len(_FIRST)).astype(np.float32)
        spins = sources.chi_1[::per_spin], sources.chi_2[::per_spin]
        for at_mass in self.table[:, :: strides[0], :: strides[1]].transpose(1, 3, 4, 2, 0, 5):
            gram = _gram(multilinear(at_mass, _AXES[2:], spins)).astype(np.float32)
            power = np.einsum("sdcp,csop->dso", gram, angular, optimize=True)
            yield np.log(np.maximum(power, 1e-30)).reshape(len(power), -1) / 2


def _products(frequency: Array, intrinsic: Array) -> Array:
    """Return Re(h_a h_b*) for each pair of modes, on (source, pair, frequency)."""
    h_lm = np.asarray(waveform.modes(frequency, intrinsic))
    return np.ascontiguousarray((h_lm[:, _FIRST] * h_lm[:, _SECOND].conj()).real)


def _curves(network: Network) -> list[NoiseCurve]:
    return list(dict.fromkeys(detector.noise for detector in network))


def _gram(entries: Array) -> Array:
    xp = namespace(entries)
    dominant = 1 - entries[..., 1 : len(waveform.MODES)].sum(axis=-1, keepdims=True)
    return xp.exp(entries[..., :1]) * xp.concatenate([dominant, entries[..., 1:]], axis=-1)


def _angular_factors(network: Network, sources: Sources, heard: Array | None) -> Array:
    """(noise curve, source, pair of modes): what multiplies each inner product."""
    xp = namespace(sources.iota)
    plus, cross = waveform.harmonics(sources.iota)
    factors = dict.fromkeys(_curves(network), 0.0)
    for index, detector in enumerate(network):
        f_plus, f_cross, _ = detector.response(
            sources.theta, sources.phi, sources.psi, sources.tcoal
        )
        if heard is not None:
            f_plus, f_cross = f_plus * heard[..., index], f_cross * heard[..., index]
        for pattern, harmonic in (f_plus, plus), (f_cross, cross):
            factors[detector.noise] += (
                pattern[:, None] ** 2 * harmonic[:, _FIRST] * harmonic[:, _SECOND]
            )
    return xp.stack(list(factors.values())) * np.where(_FIRST == _SECOND, 1, 2)


@partial(jax.jit, static_argnums=0)
def _snr(network: Network, table: Array, rows: Array) -> Array:
    """Each row has a source's parameters, and then its pattern if there is downtime."""
    width = len(Sources._fields)
    sources, heard = Sources(*rows.T[:width]), rows[:, width:] if rows.shape[1] > width else None
    point = jnp.log(sources.total_mass), sources.delta, sources.chi_1, sources.chi_2
    gram = jax.vmap(lambda one: _gram(multilinear(one, _AXES, point)))(table)
    power = symmetric_ratio(sources.delta) * jnp.sum(
        gram * _angular_factors(network, sources, heard), axis=(0, 2)
    )
    in_band = sources.total_mass < waveform.MAX_TOTAL_MASS
    return jnp.sqrt(jnp.maximum(power, 0)) * in_band / sources.luminosity_distance
