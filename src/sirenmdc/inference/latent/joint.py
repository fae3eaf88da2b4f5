"""The joint posterior of the hyperparameters and each event's latent values: Eq. 11 of the study.

NUTS moves one flat vector, with unit scales: the hyperparameters first, then the three latent
values. Each event's term is in float32, and every sum in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, affine, float64, namespace
from sirenmdc.inference.kernels.sharding import deal
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, monomials
from sirenmdc.inference.latent.smooth import Smoothing, SmoothRate
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.samplers.transport import Transport, products

_REACH = 8.0


class Scales(NamedTuple):
    """From the flat vector to white coordinates. This is the mass matrix."""

    hyper: Array  # dense
    centre: Array  # (3, event)
    axes: Array  # (3, 3, event)

    def on_device(self) -> "Scales":
        return Scales(jax.device_put(self.hyper), _single(self.centre), _single(self.axes))


class Data(NamedTuple):
    frames: Frames
    polynomials: Array
    injections: tuple[Array, ...]  # a few that stand for all: logs of coordinates and weights
    count_correction: Array  # of `count_terms`: what they miss of ln N_exp
    kernel: Array
    scales: Scales


def _single(values: Array) -> Array:
    return jax.device_put(np.ascontiguousarray(values, np.float32))


def count_terms(white: Array) -> Array:
    """They level off, or a slope fitted among the particles would reward a chain for leaving."""
    xp = namespace(white)
    linear = _REACH * xp.tanh(white / _REACH)
    return xp.hstack([xp.ones((len(white), 1)), linear, products(white)])


@dataclass(frozen=True, eq=False)
class Joint:
    prior: Prior
    transport: Transport
    smoothing: Smoothing

    def data(self, frames: Frames, mixtures: Mixtures, injections: tuple[Array, ...]) -> Data:
        """With unit scales, and no correction to the count."""
        size, n_events = len(self.prior.sampled), len(frames.ratio_scale)
        axes = np.eye(3)[..., None].repeat(n_events, 2)
        return Data(
            frames=jax.tree.map(_single, frames),
            polynomials=_single(mixtures.polynomials()),
            injections=tuple(map(_single, injections)),
            count_correction=0 * count_terms(np.zeros((1, size)))[0],
            kernel=_single(self.smoothing.kernel()),
            scales=Scales(np.eye(size), np.zeros((3, n_events)), axes).on_device(),
        )

    @cached_property
    def gradient(self) -> Callable[[Data, Array], tuple]:
        """What `energy` gives, and its gradient. All but NUTS share this one compilation."""
        return jax.jit(jax.value_and_grad(self.energy, argnums=1, has_aux=True))

    @float64
    def log_count(self, data: Data, position: Array) -> Array:
        """ln N_exp at R0 = 1 as NUTS sees it, from data with unit scales."""
        padding, whites = (0, data.scales.centre.size), self.transport.whiten(position)[0]
        return np.array([self.gradient(data, np.pad(white, padding))[0][1][0] for white in whites])

    def energy(self, data: Data, vector: Array) -> tuple[Array, tuple[Array, SmoothRate]]:
        """Minus the log posterior; and on the way to it, ln N_exp at R0 = 1 and the rate."""
        size, n_events = len(data.scales.hyper), data.scales.centre.shape[1]
        white = (data.scales.hyper @ vector[:size])[None]
        position, log_jacobian = self.transport.restore(white)
        rate = self.smoothing.tables(self.prior.points(position)[0], data.kernel)

        # Not slices: XLA would fuse their whole gradients into one scalar loop that joins them.
        places = size + np.arange(3 * n_events).reshape(3, -1)
        latents = [vector.astype(jnp.float32).at[row].get(unique_indices=True) for row in places]
        latents = deal(affine(data.scales.centre, data.scales.axes, latents))
        parts = sum(c * term for c, term in zip(data.polynomials, monomials(latents), strict=True))
        *logs, log_prior = data.frames.place(latents)
        *found, log_weight = data.injections
        of_events, of_found = jnp.split(rate(*deal(list(map(jnp.append, logs, found)))), [n_events])
        events = jax.nn.logsumexp(parts, axis=0) + of_events - log_prior

        log_count = jnp.log(jnp.exp(of_found + log_weight).sum(dtype=float))
        log_count += count_terms(white) @ data.count_correction
        hyper = self.prior.log_density_inside(position) - log_jacobian
        hyper += self.prior.rate.log_integral(jnp.exp(log_count), n_events)
        return -hyper[0] - events.sum(dtype=float), (log_count[0], rate)
