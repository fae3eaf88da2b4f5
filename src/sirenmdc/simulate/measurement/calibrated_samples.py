"""Independent samples from one event's exact posterior.

With x = (ln Mc_det, delta, ln dL), the posterior is

    prior(x) N(point | x, covariance) N(coarse | x) p(observed S/N | x).

The noise in the S/N is sampled as a fourth coordinate, which does the convolution in the last
factor exactly. The sampler is rejection from a Student-t that is first fitted to the event.
"""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, affine
from sirenmdc.detector.source import component_masses
from sirenmdc.io.catalogs import Draws
from sirenmdc.simulate.event_prior import MAX_DISTANCE, log_prior
from sirenmdc.simulate.snr_density import SnrDensity

if TYPE_CHECKING:
    from sirenmdc.simulate.measurement.calibrated import Readings

COARSE_WIDTHS = np.array([0.2, 0.3])
"""The errors of the coarse readings of ln Mc_det and delta."""
_DEGREES = 8.0
_PILOT, _ROUND = 1024, 4096
_MAX_ROUNDS, _MAX_TRIES_A_SAMPLE = 400, 8000


def draw_posterior(
    event: Readings, snr_density: SnrDensity, count: int, rng: np.random.Generator
) -> Draws:
    """Samples under `event_prior`. The random numbers are NumPy's, so every device draws alike."""
    posterior = _Posterior.of(event)
    mean, root, level = _adapt(posterior, snr_density, rng)
    parts, total, peak = [], 0.0, 0.0
    for _ in range(1 + _MAX_TRIES_A_SAMPLE * count // _ROUND):
        white, log_weight = _propose(posterior, snr_density, mean, root, _ROUND, rng)
        weight = np.exp(log_weight - level)
        parts.append((white, weight / rng.random(_ROUND)))
        total, peak = total + weight.sum(), max(peak, weight.max())
        if total >= count * peak > 0:
            break
    else:
        raise RuntimeError("an event's posterior could not be sampled")
    # The best `count` odds are what rejection keeps under a bound at or above the peak weight.
    white, odds = np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])
    kept = np.sort(np.argpartition(odds, -count)[-count:])
    log_chirp_mass, delta, log_distance = posterior.coordinates(white.take(kept, axis=1))
    coordinates = *component_masses(np.exp(log_chirp_mass), abs(delta)), np.exp(log_distance)
    return Draws(*coordinates, log_prior(*coordinates, event.snr))


def joint_reading(events: Readings) -> tuple[Array, Array]:
    """Return the mean and covariance of N(point | x) N(coarse | x), for one event or for many."""
    covariance, miss = events.covariance, events.coarse - events.point[..., :2]
    gain = covariance[..., :2] @ np.linalg.inv(covariance[..., :2, :2] + np.diag(COARSE_WIDTHS**2))
    centre = events.point + (gain @ miss[..., None])[..., 0]
    return centre, covariance - gain @ covariance[..., :2, :]


class _Posterior(NamedTuple):
    """In whitened coordinates, where the two readings and the S/N's noise are a unit Gaussian."""

    snr: Array
    centre: Array
    root: Array

    @classmethod
    def of(cls, event: Readings) -> _Posterior:
        centre, covariance = joint_reading(event)
        return cls(event.snr, centre, np.linalg.cholesky(covariance))

    def coordinates(self, white: Array) -> list[Array]:
        return affine(self.centre, self.root, white)


def _log_density(posterior: _Posterior, snr_density: SnrDensity, white: Array) -> Array:
    log_chirp_mass, delta, log_distance = posterior.coordinates(white)
    snr, distance = posterior.snr - white[3], jnp.exp(log_distance)
    inside = (delta >= 0) & (delta < 1) & (log_distance < np.log(MAX_DISTANCE)) & (snr > 0)
    masses = component_masses(jnp.exp(log_chirp_mass), delta)
    total_mass = masses[0] + masses[1]
    density = snr_density(snr, total_mass, delta, distance)
    log_density = jnp.log(density) + log_prior(*masses, distance, posterior.snr)
    log_density += 2 * jnp.log(total_mass) + log_distance
    return jnp.where(inside & (density > 0), log_density - sum(white**2) / 2, -np.inf)


def _propose(
    posterior: _Posterior, snr_density: SnrDensity, mean: Array, root: Array, size: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:  # fmt: skip
    normal = rng.standard_normal((4, size), np.float32)
    spread = rng.standard_gamma(_DEGREES / 2, size, np.float32)
    with jax.enable_x64(False):  # Whatever the caller has set, so that one seed gives one sample.
        white, log_weight = _weigh(posterior, snr_density, mean, root, normal, spread)
    return np.asarray(white), np.asarray(log_weight, float)


@jax.jit
def _weigh(
    posterior: _Posterior, snr_density: SnrDensity, mean: Array, root: Array, normal: Array,
    spread: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Single precision is enough, since the narrow factors are evaluated in white coordinates."""
    step = normal / jnp.sqrt(spread * 2 / _DEGREES)
    white = jnp.stack(affine(mean, root, step))
    log_proposal = -(_DEGREES + 4) / 2 * jnp.log(1 + sum(step**2) / _DEGREES)
    return white, _log_density(posterior, snr_density, white) - log_proposal


def _adapt(
    posterior: _Posterior, snr_density: SnrDensity, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Match the proposal's moments to the posterior's, until a pilot sample is efficient.

    The last of the three results is the pilot's largest log weight.
    """
    mean, covariance = np.zeros(4), np.eye(4)
    for _ in range(_MAX_ROUNDS):
        root = np.linalg.cholesky(covariance)
        white, log_weight = _propose(posterior, snr_density, mean, root, _PILOT, rng)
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
    return mean, np.linalg.cholesky(covariance), log_weight.max()
