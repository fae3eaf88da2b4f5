"""Choose the reference waveform that an event's data are reduced around, as a search would.

The reference is public, so it must tell nothing that the data do not. It is a fit to a copy of the
data with extra noise, started from a template of a coarse bank. It has no sky position, no
orientation and no distance: only masses, one spin, and a time of arrival in each interferometer.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from sirenmdc.arrays import Array
from sirenmdc.detector.source import component_masses
from sirenmdc.detector.waveform import RUN, polar_modes
from sirenmdc.simulate.strain.signal import QUADRUPOLE
from sirenmdc.simulate.strain.sites import CELLS, Sites

EXTRA_NOISE = 1.0
"""In units of the data's own. It hides what the fit's linearisation keeps of the true source."""
MAX_DELTA = 0.98
_MIN_DELTA = 0.05
"""Of a reference, whose modes of odd m must not vanish."""
_BANK_SPACING = 0.25
"""In ln Mc_det."""
_START, _PULL = np.array([0.3, 0.0]), np.array([0.25, 0.4])
"""The mean and the width of a Gaussian prior on delta and the spin, which steadies a faint fit."""
_STEP = 1e-6


class Reference(NamedTuple):
    log_chirp_mass: Array
    delta: Array
    chi: Array  # of both holes
    tcoal: Array  # the sidereal time in days at which the data's clock reads 0
    arrival: Array  # (interferometer,) seconds on that clock

    @property
    def intrinsic(self) -> Array:
        return _intrinsic(np.array([self[:3]]))


def fit_reference(
    data: Array, carrier: Array, argument: Array, log_chirp_mass: float, sites: Sites
) -> tuple[Array, Array]:
    """Return the reference's ln Mc_det, delta and spin, and its arrivals less the carrier's.

    `data` is the noisier copy and `carrier` its true (2,2) mode, whitened, (interferometer, cell).
    The carrier and its `argument` serve to unwrap the data's phase, which is then fitted by least
    squares, with a free phase and time in each interferometer.
    """
    frequency = CELLS[: data.shape[1]]
    height = abs(carrier)
    # The data's phase less the carrier's, times the carrier's height.
    lead = (data * np.exp(-1j * np.angle(carrier))).imag
    shifts = np.stack([height, -2 * np.pi * frequency * height], axis=-1)
    projectors = np.linalg.pinv(shifts)
    knots = np.linspace(0, len(frequency) - 1, 12 * RUN).round().astype(int)

    @lru_cache(1)
    def misfits(*point: float) -> Array:
        """Return the whitened phase residuals at a point, and a step along each axis from it."""
        points = _intrinsic(np.array(point) + _STEP * np.eye(4, 3, -1))
        trial = polar_modes(frequency[knots], np.full(len(knots), QUADRUPOLE), points)[1]
        change = trial - argument[knots]
        change = np.stack([np.interp(frequency, frequency[knots], row) for row in change])
        return lead[..., None] - height[..., None] * change.T

    def residuals(point: Array) -> Array:
        misfit = misfits(*point)
        unexplained = (misfit - shifts @ (projectors @ misfit)).reshape(-1, 4)
        offset = (point + _STEP * np.eye(4, 3, -1) - start) / np.r_[2 * _BANK_SPACING, _PULL]
        return np.vstack([unexplained / np.hypot(1, EXTRA_NOISE), offset.T])

    start = np.r_[_BANK_SPACING * np.round(log_chirp_mass / _BANK_SPACING), _START]
    best = least_squares(
        lambda point: residuals(point)[:, 0],
        start,
        lambda point: (residuals(point)[:, 1:] - residuals(point)[:, :1]) / _STEP,
        bounds=([-np.inf, _MIN_DELTA, -0.99], [np.inf, MAX_DELTA, 0.99]),
        x_scale="jac",
        ftol=1e-6,
    ).x
    times = (projectors @ misfits(*best))[:, 1, 0]
    return best, np.stack(
        [times, np.hypot(1, EXTRA_NOISE) * np.linalg.norm(projectors[:, 1], axis=1)]
    )


def within_light_travel(times: Array, errors: Array, sites: Sites) -> Array:
    """Pull each time of arrival towards the others, as far as its error exceeds their distance.

    An interferometer that barely hears the source would otherwise get a time that no wave can have.
    """
    travel = np.linalg.norm(sites.position[:, None] - sites.position, axis=-1)
    weights = 1 / (errors**2 + travel**2 / 3)
    return weights @ times / weights.sum(axis=1)


def _intrinsic(points: Array) -> Array:
    log_chirp_mass, delta, chi = points.T
    return np.column_stack([*component_masses(np.exp(log_chirp_mass), delta), chi, chi])
