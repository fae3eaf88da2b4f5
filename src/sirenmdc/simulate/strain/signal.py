"""The strain of a source, mode by mode, stated plainly. It follows LAL's conventions.

    h(f) = sum_lm (F+ plus_lm - i Fx cross_lm) h_lm(f) exp(i m phase - 2 pi i f (t + delay)) / dL

F+, Fx and the delay are those of the moment at which the mode passes through f, since the Earth
turns while a binary spirals in.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.source import DAY_S, SOLAR_MASS_S, Sources, time_to_merger
from sirenmdc.detector.waveform import MF_MAX, MODES, RUN, harmonics, polar_modes
from sirenmdc.simulate.strain.sites import CELLS, Sites, sky_axes

M = MODES[:, 1]
QUADRUPOLE = 1
"""The row of the (2,2) mode in `MODES`."""
_LEADING = np.array([1, 0, 3, 5])
"""The strongest mode of each m, with m = 2 first."""
_CHANNEL = np.argsort(M[_LEADING])[M - 1]


def intrinsic(sources: Sources) -> Array:
    """Return the rows that `polar_modes` takes."""
    return np.column_stack([sources.mass_1_det, sources.mass_2_det, sources.chi_1, sources.chi_2])


def in_band(total_mass: float) -> Array:
    """Return the cells' frequencies up to the waveform's end, and at least the lowest few."""
    return CELLS[: max(RUN, np.searchsorted(CELLS, MF_MAX / (total_mass * SOLAR_MASS_S)))]


def every_mode(frequency: Array, row: Array) -> tuple[Array, Array]:
    """Return `polar_modes` as (6, frequency), for one row of masses and spins."""
    padded = np.resize(frequency, (len(frequency) + -len(frequency) % RUN))
    mode = np.repeat(np.arange(len(M)), len(padded))
    parts = np.reshape(polar_modes(np.tile(padded, len(M)), mode, row), (2, len(M), -1))
    modulus, argument = parts[..., : len(frequency)]
    return modulus, argument


def days_to_merger(chirp_mass: Array, frequency: Array, mode: Array) -> Array:
    """Return the time left when a mode, given by its row in `MODES`, passes through a frequency."""
    return time_to_merger(np.log(chirp_mass), 2 * frequency / M[mode]) / DAY_S


def projection(sources: Sources, sites: Sites, frequency: Array, mode: Array, t: Array) -> Array:
    """Return the factors of h_lm(f) in the strain, (source, interferometer, point).

    Each point is a frequency and a mode. `t` is the time of each merger on the data's clock, in s.
    """
    direction, west, north = sky_axes(sources.theta, sources.phi)
    helicity = (west - 1j * north) * np.exp(1j * sources.psi)[:, None]
    # The sources of one call are one event's, and are too alike to need a clock each.
    time = sources.tcoal[0] - days_to_merger(np.mean(sources.chirp_mass), frequency, mode)
    tensor, position = sites.turned(time, np.eye(3))
    pattern = np.tensordot(helicity[:, :, None] * helicity[:, None], tensor, ([1, 2], [2, 3]))
    arrival = t[:, None, None] - np.tensordot(direction, position, (1, 2))
    plus, cross = (part[:, None, mode] for part in harmonics(sources.iota))
    angle = M[mode] * sources.phase[:, None, None] - 2 * np.pi * frequency * arrival
    polarised = pattern.real * plus + 1j * pattern.imag * cross  # The pattern is F+ - i Fx.
    return polarised * np.exp(1j * angle) / sources.luminosity_distance[:, None, None]


def mode_strains(source: Sources, sites: Sites, frequency: Array) -> tuple[Array, Array]:
    """Return one source's strains, (interferometer, 6, frequency), and its modes' arguments.

    The merger is at time 0 on the data's clock.
    """
    modulus, argument = every_mode(frequency, intrinsic(source))
    mode, points = np.repeat(range(len(M)), len(frequency)), np.tile(frequency, len(M))
    factor = projection(source, sites, points, mode, np.zeros(1)).reshape(-1, *modulus.shape)
    return factor * modulus * np.exp(1j * argument), argument


def mixing(argument: Array) -> Array:
    """Return how the modes share the noise of each cell, as (cell, channel, mode).

    Modes of different m pass through a frequency at different times, so their beats average away
    within a cell, as sinc(the difference of their turns across it). A cell therefore has four
    channels of independent noise, and these are the rows of a Cholesky factor of that overlap.
    The first channel is all that the modes of m = 2 hear.
    """
    turns = np.gradient(argument[_LEADING], axis=1).T / (2 * np.pi)
    overlap = np.sinc(turns[:, :, None] - turns[:, None])
    return np.linalg.cholesky(overlap + 1e-10 * np.eye(len(_LEADING)))[:, _CHANNEL].mT


def whitened(strains: Array, argument: Array, sites: Sites) -> Array:
    """Return the sum of `mode_strains` in units of the noise, (interferometer, cell, channel)."""
    root = np.sqrt(sites.weights[:, : argument.shape[1], None])
    return root * np.einsum("cjm,kmc->kcj", mixing(argument), strains)
