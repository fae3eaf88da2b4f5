"""Integrate the latent values out at a few particles, by draws from the mixtures.

Set against the samples' own sums, that is the score test of the mixtures and the smoothing. It also
gives draws of the joint posterior, whose gradients set the scales, and a few of which start NUTS.
"""

from collections.abc import Callable
from operator import itemgetter

import jax
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.diagnostics import monte_carlo_error as shifts
from sirenmdc.inference.latent.joint import Scales
from sirenmdc.inference.latent.mixtures import Frames, Mixtures
from sirenmdc.inference.latent.smooth import SmoothRate
from sirenmdc.inference.likelihood.compression import Compressed
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.samplers.nuts import N_CHAINS
from sirenmdc.inference.samplers.transport import Transport

MAX_SHIFT = 0.15
"""In units of the error, beyond three times the shift that the samples' own noise causes."""
_PICKS, _CHUNK = 6, 128
_BOOST, _POWER = 2.5, 0.3
_log_rate = jax.jit(SmoothRate.__call__)


def survey(
    attempt: Attempt, transport: Transport, frames: Frames, mixtures: Mixtures,
    gradient: Callable, pool: int, rng: np.random.Generator,
) -> State:  # fmt: skip
    """`gradient` is that of the model's energy under unit scales; `pool`, the draws of an event."""
    cloud, prior, full = attempt.draws, attempt.exact.prior, attempt.exact.likelihood
    points, tried = (
        prior.points(cloud),
        rng.permutation(len(cloud))[: shifts.n_probes(cloud.shape[1]) * 9 // 8],
    )
    terms = np.full(len(cloud), -np.inf)
    terms[tried] = attempt.exact.event_terms(cloud[tried])[0].sum(axis=1)
    probe = shifts.Probe.of(cloud, np.flatnonzero(np.isfinite(terms)), rng)
    whites, padding = transport.whiten(cloud[probe.rows])[0], (0, 3 * full.n_events)
    rates = [gradient(np.pad(white, padding))[0][1][1] for white in whites]

    totals, latents = np.zeros(len(rates)), []
    for first in range(0, full.n_events, _CHUNK):
        # The last chunk is filled up with repeats, so that there is one shape to compile.
        events = np.minimum(np.arange(first, first + _CHUNK), full.n_events - 1)
        some = jax.tree.map(itemgetter((..., events)), (frames, mixtures))
        log_integrals, picked = _integrate(some[0], some[1], rates, pool, rng)
        totals += log_integrals[:, : full.n_events - first].sum(axis=1)
        latents.append(picked[..., : full.n_events - first])
    flat = np.concatenate(latents, axis=-1).reshape(len(rates) * _PICKS, -1)
    vectors = np.hstack([np.repeat(whites, _PICKS, axis=0), flat], dtype=np.float32)
    forces = np.array([gradient(vector.astype(float))[1] for vector in vectors], np.float32)
    scales = _scales(vectors, forces, cloud.shape[1])

    assert isinstance(attempt.compressed.likelihood, Compressed)
    shift, noise = np.zeros((2, len(prior.free)))
    shift[prior.sampled] = probe.response @ (totals - terms[probe.rows])
    noise[prior.sampled] = probe.rms(
        shifts.sample_errors(attempt.compressed.likelihood, points[probe.rows], rng)
    )
    starts = np.array([_scaled(vector, scales) for vector in vectors[::_PICKS][:N_CHAINS]])
    results = {"mixture_shift": shift, "mixture_limit": MAX_SHIFT + 3 * noise, "first": starts}
    return results | scales._asdict()


def _integrate(
    frames: Frames, mixtures: Mixtures, rates: list[SmoothRate], pool: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """(rate, event) of ln I_i, less a constant; and (rate, pick, 3, event) of latent values."""
    draws = mixtures.draw(pool, rng)
    *logs, log_prior = np.array(Frames(*(field[..., None] for field in frames)).place(draws), "f4")
    logs, log_integrals, picks = jax.device_put(logs), [], []
    for rate in rates:
        log_weight = np.asarray(_log_rate(rate, *logs)) - log_prior
        peak = log_weight.max(axis=1, keepdims=True)
        total = np.cumsum(np.exp(log_weight - peak), axis=1, dtype=float)
        log_integrals.append((peak + np.log(total[:, -1:]))[:, 0])
        row = np.arange(len(total))
        levels = row + rng.random((_PICKS, len(row)))
        picked = np.searchsorted((total / total[:, -1:] + row[:, None]).ravel(), levels)
        picks.append(draws.reshape(3, -1)[:, picked].swapaxes(0, 1))
    return np.array(log_integrals), np.array(picks)


def _scales(vectors: Array, forces: Array, size: int) -> Scales:
    """The covariance of the gradient is the mean curvature, which counts an edge's stiffness too.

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
    size = len(scales.hyper)
    offset = (vector[size:].reshape(3, -1) - scales.centre).T[..., None]
    latents = np.linalg.solve(scales.axes.transpose(2, 0, 1), offset)[..., 0].T
    return np.append(np.linalg.solve(scales.hyper, vector[:size]), latents)
