"""The scales and the starting points of NUTS, from the draws that the score test integrates over.

Those draws, resampled, are of the joint posterior. Their gradients set the mass matrix, and a few
of them start the chains. The test sees the blurred rate, so it judges the blur too.
"""

from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.latent.mixtures import Frames, Mixtures
from sirenmdc.inference.latent.nuts.joint import Data, Joint, Scales, padded
from sirenmdc.inference.latent.nuts.smooth import SmoothRate
from sirenmdc.inference.latent.score_test import ScoreTest
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.samplers.nuts import N_CHAINS
from sirenmdc.threads import spread

_JOINT_DRAWS, _CHUNK = 320, 128
_BOOST, _POWER = 2.5, 0.3


def test_and_scale(
    attempt: Attempt, model: Joint, data: Data, frames: Frames, mixtures: Mixtures, pool: int,
    rng: np.random.Generator,
) -> State:  # fmt: skip
    """The shifts and their limits, the fields of `Scales`, and the chains' `first` vectors.

    `data` has unit scales, and `pool` is the number of draws from each event's mixture.
    """
    test, full = ScoreTest(attempt, rng), attempt.exact.likelihood
    whites = jax.device_get(data.selection.transport).whiten(test.positions)[0]
    rates = [model.population(data.selection, white)[0] for white in whites]
    # Memory grows with these, so a large model's many probes each give fewer.
    n_picks = -(-_JOINT_DRAWS // len(rates))

    totals, latents = np.zeros(len(rates)), []
    for first in range(0, full.n_events, _CHUNK):
        # The last chunk is filled up with repeats, so that there is one shape to compile.
        events = np.minimum(np.arange(first, first + _CHUNK), full.n_events - 1)
        some = jax.tree.map(itemgetter((..., events)), (frames, mixtures))
        log_integrals, picked = _integrate(some[0], some[1], rates, pool, n_picks, rng)
        totals += log_integrals[:, : full.n_events - first].sum(axis=1)
        latents.append(picked[..., : full.n_events - first])
    flat = padded(np.concatenate(latents, axis=-1), 0).reshape(len(rates) * n_picks, -1)
    vectors = np.hstack([np.repeat(whites, n_picks, axis=0), flat], dtype=np.float32)
    del latents, flat
    forces = np.array([model.density.at(data, vector)[1] for vector in vectors])
    scales = _scales(vectors, forces, whites.shape[1])

    starts = np.array([_scaled(vector, scales) for vector in vectors[::n_picks][:N_CHAINS]])
    return test.shifts(totals, rng) | {"first": starts} | scales._asdict()


def _integrate(
    frames: Frames, mixtures: Mixtures, rates: list[SmoothRate], pool: int, n_picks: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:  # fmt: skip
    """ln I_i less a constant, as (rate, event); and latent values, as (rate, pick, 3, event)."""
    draws = mixtures.draw(pool, rng)
    logs = jax.device_put(
        list(np.array(Frames(*(f[..., None] for f in frames)).place(draws), "f4"))
    )
    events = np.arange(draws.shape[1])

    def at_rate(rate: SmoothRate, levels: Array) -> tuple[Array, Array]:
        peak, weight = map(np.asarray, _weights(rate, *logs))
        # One running sum through all the events, in which each event's picks are then looked up.
        running = np.cumsum(weight, dtype=float)
        ends = running[pool - 1 :: pool]
        totals = np.diff(ends, prepend=0)
        picked = np.searchsorted(running, ends - levels * totals).clip(events * pool)
        return peak + np.log(totals), draws.reshape(3, -1)[:, picked].swapaxes(0, 1)

    levels = rng.random((len(rates), n_picks, len(events)))
    log_integrals, picks = zip(*spread(float64(at_rate), rates, levels), strict=True)
    return np.array(log_integrals), np.array(picks)


@jax.jit
def _weights(rate: SmoothRate, *logs: Array) -> tuple[Array, Array]:
    """The log of each event's greatest weight, and its draws' weights in that unit."""
    log_weight = rate(*logs[:3]) - logs[3]
    peak = log_weight.max(axis=1)
    return peak, jnp.exp(log_weight - peak[:, None])


def _scales(vectors: Array, forces: Array, size: int) -> Scales:
    """The mass matrix, from the gradient's covariance, which counts an edge's stiffness too.

    The hyperparameters are stiffer at fixed latent values than in their posterior, where they have
    unit covariance, and their scales lie between the two. They are few, so they can move faster
    than the latent values without costing acceptance.
    """
    latents, pulls = (x[:, size:].reshape(len(x), 3, -1).T for x in (vectors, forces))
    curvature = pulls @ pulls.mT / len(forces) + 0.05 * np.eye(3)
    axes = np.linalg.cholesky(np.linalg.inv(curvature.astype(float)))
    stiffness, directions = np.linalg.eigh(np.atleast_2d(np.cov(forces[:, :size].T)))
    hyper = _BOOST * directions * np.maximum(stiffness, 1) ** -_POWER
    return Scales(hyper, latents.mean(axis=2).T, axes.transpose(1, 2, 0))


def _scaled(vector: Array, scales: Scales) -> Array:
    """A vector of white coordinates, in those that NUTS moves."""
    size = len(scales.hyper)
    offset = (vector[size:].reshape(3, -1) - scales.centre).T[..., None]
    latents = np.linalg.solve(scales.axes.transpose(2, 0, 1), offset)[..., 0].T
    return np.append(np.linalg.solve(scales.hyper, vector[:size]), latents)
