"""Independent samples from one event's exact posterior.

With x = (ln Mc_det, delta, ln dL), the posterior is

    prior(x) N(point | x, covariance) N(coarse | x) p(observed S/N | x).

The noise in the S/N is sampled as a fourth coordinate, which does the convolution in the last
factor exactly. The sampler is rejection from a Student-t that is first fitted to the event.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.source import component_masses
from sirenmdc.io.catalogs import Draws
from sirenmdc.simulate.measurement import COARSE_WIDTHS, Measurements
from sirenmdc.simulate.snr_density import SnrDensity

MAX_DISTANCE = 1e5
"""Gpc: the prior's bound, as in the study."""
_DEGREES = 8.0
_PILOT = 1024
_MAX_ROUNDS = 400


def draw_posterior(
    event: Measurements, snr_density: SnrDensity, count: int, rng: np.random.Generator
) -> Draws:
    """Samples under a prior that is flat in the detector-frame masses and goes as dL^2."""
    posterior = _Posterior(event, snr_density)
    mean, root = _adapt(posterior, rng)
    parts, size, total, peak = [], 3 * count, 0.0, 0.0
    for _ in range(_MAX_ROUNDS):
        white, log_weight = _propose(posterior, mean, root, size, rng)
        weight = np.exp(log_weight)
        parts.append((white, weight / rng.random(size)))
        total, peak = total + weight.sum(), max(peak, weight.max())
        if total >= count * peak > 0:
            break
        tried = sum(len(odds) for _, odds in parts)
        size = int(min(1.1 * tried * (count * peak / total - 1), 20 * count)) + 256
    else:
        raise RuntimeError("an event's posterior could not be sampled")

    # The best `count` odds are what rejection keeps under a bound at or above the peak weight.
    white, odds = np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])
    kept = np.sort(np.argpartition(odds, -count)[-count:])
    log_chirp_mass, delta, log_distance = posterior.coordinates(white[:, kept])
    masses = component_masses(np.exp(log_chirp_mass), delta)
    return Draws(*masses, np.exp(log_distance), 2 * log_distance)


class _Posterior:
    """In whitened coordinates, where the two readings and the S/N's noise are a unit Gaussian."""

    def __init__(self, event: Measurements, snr_density: SnrDensity) -> None:
        self.snr, self.snr_density = event.snr, snr_density
        covariance = event.covariance
        gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + np.diag(COARSE_WIDTHS**2))
        self.centre = event.point + gain @ (event.coarse - event.point[:2])
        self.root = np.linalg.cholesky(covariance - gain @ covariance[:2])

    def coordinates(self, white: Array) -> Array:
        return self.centre[:, None] + self.root @ white[:3]

    def log_density(self, white: Array) -> Array:
        log_chirp_mass, delta, log_distance = self.coordinates(white)
        snr = self.snr - white[3]
        inside = (delta >= 0) & (delta < 1) & (log_distance < np.log(MAX_DISTANCE)) & (snr > 0)
        delta, distance = delta[inside], np.exp(log_distance[inside])
        total_mass = np.add(*component_masses(np.exp(log_chirp_mass[inside]), delta))
        density = np.zeros(len(inside))
        prior = total_mass**2 * distance**2 * distance
        density[inside] = prior * self.snr_density(snr[inside], total_mass, delta, distance)
        with np.errstate(divide="ignore"):
            return np.log(density) - np.einsum("in,in->n", white, white) / 2


def _propose(
    posterior: _Posterior, mean: Array, root: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    step = rng.standard_normal((4, size)) / np.sqrt(rng.chisquare(_DEGREES, size) / _DEGREES)
    log_proposal = -(_DEGREES + 4) / 2 * np.log1p(np.einsum("in,in->n", step, step) / _DEGREES)
    white = mean[:, None] + root @ step
    return white, posterior.log_density(white) - log_proposal


def _adapt(posterior: _Posterior, rng: np.random.Generator) -> tuple[Array, Array]:
    """Match the proposal's moments to the posterior's, until a pilot sample is efficient."""
    mean, covariance = np.zeros(4), np.eye(4)
    for _ in range(_MAX_ROUNDS):
        white, log_weight = _propose(posterior, mean, np.linalg.cholesky(covariance), _PILOT, rng)
        if np.isneginf(log_weight).all():
            covariance = 2 * covariance
            continue
        weight = np.exp(log_weight - log_weight.max())
        weight /= weight.sum()
        effective = 1 / (weight @ weight)
        mean = white @ weight
        spread = (white - mean[:, None]) * np.sqrt(weight)
        trust = effective / (effective + 10)
        covariance = trust * spread @ spread.T + (1 - trust) * covariance
        if effective > 0.2 * _PILOT:
            break
    return mean, np.linalg.cholesky(covariance)
