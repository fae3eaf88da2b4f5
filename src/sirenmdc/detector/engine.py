"""S/N and Fisher matrices from full waveforms, with the Earth's rotation.

Modes of different m beat against each other, ever faster towards low frequency, where the beats
integrate to nothing. A grid that cannot follow them aliases them instead, so each cross term is
faded out where the grid stops resolving it. That is what lets a hundred-odd frequencies do.

The fade goes by the beats' rate at leading order. At a high mass ratio the higher modes are strong,
and with spins against the orbit their beats can all but stop where that estimate has them fast.
Such a source gets a finer grid, in several segments of the usual number of frequencies.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, in_batches
from sirenmdc.detector import waveform
from sirenmdc.detector.network import Network
from sirenmdc.detector.noise import F_MIN
from sirenmdc.detector.source import (
    DAY_S,
    Sources,
    component_masses,
    gwfast_point,
    symmetric_ratio,
    time_to_merger,
)
from sirenmdc.threads import spread

_INTRINSIC = np.array([0, 1, 9, 10])
_M = np.arange(1, 5)
_SUM_OVER_L = (_M[:, None] == waveform.MODES[:, 1]).astype(float)
_ONE_SEGMENT_UP_TO = 8.0
"""The mass ratio above which the number of segments grows, as its square."""
_MAX_SEGMENTS = 16


def snr(network: Network, sources: Sources, *, apart: bool = False) -> Array:
    """The norm of each source's strain in the network, or if `apart` in each interferometer."""

    def squared(points: Array, edges: Array) -> Array:
        h_lm = waveform.modes(_centres(edges), _intrinsic(points))
        return _snr_squared(network, apart, points, edges, h_lm)

    return np.sqrt(_over_band(squared, sources))


def fisher(network: Network, sources: Sources, *, apart: bool = False) -> Array:
    """(n, 11, 11) in ln Mc_det, delta, ln dL, then as in `Sources` with the time in seconds.

    If `apart`, each interferometer has a matrix of its own, along a second axis.
    """

    def matrices(points: Array, edges: Array) -> Array:
        h_lm = waveform.modes(_centres(edges), _intrinsic(points))
        slopes = [_slope(_centres(edges), points, axis) for axis in _INTRINSIC]
        return _fisher(network, apart, points, edges, h_lm, jnp.stack(slopes, axis=-1))

    return _over_band(matrices, sources)


def _over_band(integral: Callable[[Array, Array], Array], sources: Sources) -> Array:
    """Sum `integral(points, edges)` over the segments of each source's band of frequencies.

    Each segment is a row of its own, so that one compiled shape serves every source.
    """
    ratio = sources.mass_1_det / sources.mass_2_det
    counts = np.ceil(np.clip((ratio / _ONE_SEGMENT_UP_TO) ** 2, 1, _MAX_SEGMENTS)).astype(int)
    first = np.cumsum(counts) - counts
    segment = np.arange(counts.sum()) - np.repeat(first, counts)
    rows = np.repeat(np.column_stack([_points(sources), counts]), counts, axis=0)

    @float64  # Each thread has its own setting.
    @np.errstate(divide="ignore", invalid="ignore")  # With no sources, a batch is all zeros.
    def batch(rows: Array) -> Array:
        points, count, segment = rows[:, :-2], rows[:, -2:-1], rows[:, -1:]
        return integral(points, _edges(points, segment, count))

    parts = in_batches(batch, np.column_stack([rows, segment]), waveform.BATCH, spread)
    return np.add.reduceat(parts, first)


def _points(sources: Sources) -> Array:
    points = gwfast_point(sources)
    points[:, 0], points[:, 1], points[:, 2] = (
        np.log(points[:, 0]),
        sources.delta,
        np.log(points[:, 2]),
    )
    return points


def _intrinsic(points: Array) -> Array:
    return np.column_stack([*component_masses(np.exp(points[:, 0]), points[:, 1]), points[:, 9:]])


def _edges(points: Array, segment: Array, count: Array) -> Array:
    """Return the edges in Hz of the frequency cells in one of `count` segments of the band."""
    total_mass = np.exp(points[:, 0]) * symmetric_ratio(points[:, 1]) ** -0.6
    band = np.maximum(waveform.MAX_TOTAL_MASS / total_mass, 1.0)
    # Closer towards the merger, where the beats are slow enough to count.
    steps = (segment + np.linspace(0, 1, waveform.N_FREQUENCIES + 1)) / count
    return F_MIN * band[:, None] ** (steps * (1.5 - 0.5 * steps))


def _centres(edges: Array) -> Array:
    return (edges[..., 1:] * edges[..., :-1]) ** 0.5


def _slope(frequency: Array, points: Array, axis: int) -> Array:
    """A central difference: it reuses the compiled waveform, which autodiff would not."""
    radians = 2 * np.pi * F_MIN * time_to_merger(points[:, 0], F_MIN)
    step = np.minimum(1e-3 / radians, 1e-6) * (1 if axis == 0 else 10)
    low, high = {0: (-np.inf, np.inf), 1: (0.0, 1.0)}.get(axis, (-1.0, 1.0))
    below, above = points.copy(), points.copy()
    below[:, axis] = np.maximum(points[:, axis] - step, low)
    above[:, axis] = np.minimum(points[:, axis] + step, high)
    h_below, h_above = (waveform.modes(frequency, _intrinsic(p)) for p in (below, above))
    return (h_above - h_below) / (above - below)[:, axis, None, None]


def _strain(network: Network, point: Array, frequency: Array, h_lm: Array) -> Array:
    """(detector, m, frequency), less the factor exp(2 pi i f tcoal), which no norm can see."""
    log_chirp_mass, _, log_distance, theta, phi, iota, psi, tcoal, phase = point[:9]
    plus, cross = waveform.harmonics(iota)
    h_plus, h_cross = (_SUM_OVER_L * plus) @ h_lm, 1j * ((_SUM_OVER_L * cross) @ h_lm)
    time = (tcoal - time_to_merger(log_chirp_mass, frequency)) / DAY_S
    shift = tcoal - jax.lax.stop_gradient(tcoal)
    strains = []
    for detector in network:
        f_plus, f_cross, delay = detector.response(theta, phi, psi, time)
        factor = jnp.exp(1j * (2 * np.pi * frequency * (delay + shift) - phase) - log_distance)
        strains.append((f_plus * h_plus + f_cross * h_cross) * factor)
    return jnp.stack(strains)


def _metric(network: Network, point: Array, edges: Array) -> Array:
    """Weights (detector, m, m', frequency) of the inner product."""
    lag = (_M / 2) ** (8 / 3)
    radians_per_cell = 2 * np.pi * jnp.diff(edges) * time_to_merger(point[0], _centres(edges))
    beat = np.abs(lag[:, None] - lag)[:, :, None] * radians_per_cell
    resolved = jnp.exp(-((beat / 4) ** 4))
    return jnp.stack([detector.noise.weights(edges) * resolved for detector in network])


@partial(jax.jit, static_argnums=(0, 1))
@partial(jax.vmap, in_axes=(None, None, 0, 0, 0))
def _snr_squared(network: Network, apart: bool, point: Array, edges: Array, h_lm: Array) -> Array:
    h = _strain(network, point, _centres(edges), h_lm)
    power = (h[:, :, None] * h[:, None].conj()).real
    return jnp.sum(power * _metric(network, point, edges), axis=(1, 2, 3) if apart else None)


@partial(jax.jit, static_argnums=(0, 1))
@partial(jax.vmap, in_axes=(None, None, 0, 0, 0, 0))
def _fisher(
    network: Network, apart: bool, point: Array, edges: Array, h_lm: Array, slopes: Array
) -> Array:
    def strain(moved: Array) -> Array:
        linear = h_lm + jnp.sum(slopes * (moved - point)[_INTRINSIC], axis=-1)
        return _strain(network, moved, _centres(edges), linear)

    dh = jax.jacfwd(strain)(point)
    weighted = jnp.sum(_metric(network, point, edges)[..., None] * dh[:, None], axis=2)
    return jnp.einsum("dmfi,dmfj->" + ("dij" if apart else "ij"), dh.conj(), weighted).real
