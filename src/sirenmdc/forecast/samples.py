"""A few weighted samples of the likelihood of each of very many events.

The likelihood is the calibrated measurement's. In x = (ln Mc_det, delta, ln dL) it is a Gaussian,
times the density of the observed S/N. The proposal is that Gaussian, cut at delta = 0, and narrowed
in ln dL by a Gaussian that is a little wider than the second factor.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc, erfinv
from scipy.special import ndtri

from sirenmdc.arrays import Array, split
from sirenmdc.detector import downtime
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import component_masses
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.randomness import sobol
from sirenmdc.simulate.event_prior import MAX_DISTANCE
from sirenmdc.simulate.measurement.calibrated import Readings
from sirenmdc.simulate.measurement.calibrated_samples import joint_reading
from sirenmdc.simulate.measurement.interface import Detections
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.threads import spread

SAMPLES = 64
"""The fewest in each of an event's two independent sets."""
_BATCH, _SEQUENCES = 256, 1024
_ORDER = np.array([1, 2, 0])
"""delta is drawn first, then ln dL, then ln Mc_det."""
_WIDER, _MAX_DELTA = 1.3, 0.98


class Likelihoods(NamedTuple):
    """One row for each event. The Gaussian is in (delta, ln dL, ln Mc_det)."""

    snr: Array
    centre: Array
    root: Array  # the Cholesky factor of its covariance
    heard: Array | None

    @classmethod
    def measure(cls, detections: Detections, engine: Engine, response: Response) -> Likelihoods:
        def gaussians(rows: Array) -> tuple[Array, Array]:
            some = jax.tree.map(lambda column: column[rows], detections)
            centre, covariance = joint_reading(Readings.of(some, engine, response))
            return centre[:, _ORDER], np.linalg.cholesky(covariance[:, _ORDER][:, :, _ORDER])

        parts = spread(gaussians, split(np.arange(len(detections.snr)), 2048))
        centre, root = map(np.concatenate, zip(*parts, strict=True))
        return cls(detections.snr, centre, root, detections.heard)

    def sample(
        self, events: Array, repeats: int, snr_density: SnrDensity, rng: np.random.Generator
    ) -> Nodes:
        """Return two groups of `repeats * SAMPLES` nodes for each of these events.

        Either group's sum of weight * rate is the event's integral, up to a factor that they share.
        """
        owners = events.repeat(repeats)
        # Shifted copies of one Sobol sequence: a uniform number, and three Gaussian ones.
        unit = (sobol(rng, SAMPLES, 4).T + rng.random((_SEQUENCES, 4, 1))) % 1
        sequences = np.hstack([unit[:, :1], ndtri(unit[:, 1:])]).astype(np.float32)
        chosen = rng.integers(_SEQUENCES, size=(len(owners), 2))
        columns = np.empty((4, len(owners), 2 * SAMPLES), np.float32)

        def batches() -> Iterator[tuple[Array, SnrDensity]]:
            heard = downtime.take(self.heard, owners)
            for rows, density in snr_density.by_pattern(heard, len(owners)):
                density = jax.device_put(jax.tree.map(np.float32, density))
                yield from ((some, density) for some in split(rows, _BATCH))

        def fill(rows: Array, density: SnrDensity) -> None:
            filled = np.resize(rows, _BATCH)
            numbers = np.concatenate(sequences[chosen[filled].T], axis=-1)
            with jax.enable_x64(False):
                drawn = _draw(density, *(column[owners[filled]] for column in self[:3]), numbers)
            for column, values in zip(columns, drawn, strict=True):
                column[rows] = np.asarray(values)[: len(rows)]

        spread(lambda batch: fill(*batch), batches())
        log_mass_1, log_mass_2, log_distance, weight = columns.reshape(4, -1)
        offsets = repeats * SAMPLES * np.arange(2 * len(events) + 1)
        return Nodes(
            log_mass_1, log_mass_2, log_distance, weight, offsets, np.zeros(2 * len(events))
        )


def _draw_one(
    density: SnrDensity, snr: Array, centre: Array, root: Array, numbers: Array
) -> tuple[Array, ...]:
    """Return ln m1_det, ln m2_det, ln dL and the weight of some samples of one event."""
    likeliest = jnp.clip(centre[0], 0, _MAX_DELTA)
    usual_mass = sum(component_masses(jnp.exp(centre[2]), likeliest))
    expected, deviation = density.log_distance(snr, usual_mass, likeliest)

    tail = numbers[0] * erfc(-centre[0] / (np.sqrt(2) * root[0, 0]))
    first = np.sqrt(2) * erfinv(jnp.clip(1 - tail, -1 + 1e-7, 1 - 1e-7))
    delta = jnp.clip(centre[0] + root[0, 0] * first, 0, _MAX_DELTA)
    middle, pull = centre[1] + root[1, 0] * first, (root[1, 1] / (_WIDER * deviation)) ** 2
    second = (expected - middle) / root[1, 1] * pull / (1 + pull) + numbers[1] / jnp.sqrt(1 + pull)
    log_distance = jnp.minimum(middle + root[1, 1] * second, np.log(MAX_DISTANCE))
    log_chirp_mass = centre[2] + root[2, 0] * first + root[2, 1] * second + root[2, 2] * numbers[2]

    mass_1, mass_2 = component_masses(jnp.exp(log_chirp_mass), delta)
    total_mass = mass_1 + mass_2
    weight = density(snr - numbers[3], total_mass, delta, jnp.exp(log_distance))
    # Per unit x, a rate has a factor that goes as M^2 dL.
    weight *= (total_mass / usual_mass) ** 2 * (delta < _MAX_DELTA)
    weight *= jnp.exp((numbers[1] ** 2 - second**2) / 2 + log_distance - expected)
    return jnp.log(mass_1), jnp.log(mass_2), log_distance, weight


_draw = jax.jit(jax.vmap(_draw_one, (None, 0, 0, 0, 0)))
