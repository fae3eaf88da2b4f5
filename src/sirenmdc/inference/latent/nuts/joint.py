"""The joint posterior of the hyperparameters and of each event's latent values.

It is Eq. 11 of the study, with R0 integrated out:

    prior(hyperparameters) f(N_exp) prod_i mixture_i(x_i) rate(x_i) / prior_i(x_i),

where x_i is the masses and the distance of event i. NUTS moves one flat vector with unit scales,
which has the hyperparameters first and then the three latent values. Each event's term is in
float32, and every sum is in float64.

All that depends on the catalogue is an argument of the compiled programs, and the arrays are padded
to round lengths, so that another fit can take those programs from JAX's cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier, stop_gradient

from sirenmdc.arrays import KEEP_BARRIERS, Array, affine, float64, namespace, single
from sirenmdc.inference.kernels.sharding import deal
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, monomials
from sirenmdc.inference.latent.nuts.smooth import Knots, Smoothing, SmoothRate
from sirenmdc.inference.likelihood.tables import Grid
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.samplers.nuts import Density
from sirenmdc.inference.samplers.transport import Transport, products

ROUND_LENGTH = 512
"""The arrays of events and of injections are padded to a multiple of this."""
_REACH, _MAX_CURVED = 8.0, 20


def _transport_of(names: tuple[str, ...], arrays: tuple[Array, ...]) -> Transport:
    transport = object.__new__(Transport)
    vars(transport).update(zip(names, arrays, strict=True))
    return transport


jax.tree_util.register_pytree_node(
    Transport, lambda one: (tuple(vars(one).values()), tuple(vars(one))), _transport_of
)


class Scales(NamedTuple):
    """The map from NUTS's vector to the white coordinates. It serves as the mass matrix."""

    hyper: Array  # (coordinate, coordinate)
    centre: Array  # (3, event)
    axes: Array  # (3, 3, event)

    def on_device(self) -> Scales:
        return Scales(jax.device_put(self.hyper), _single(self.centre), _single(self.axes))


class Selection(NamedTuple):
    """What the rate and N_exp are computed from, at given hyperparameters."""

    transport: Transport  # from the hyperparameters' white coordinates to their positions
    knots: Knots
    injections: tuple[Array, ...]  # a few that stand for all: logs of coordinates and weights
    count_correction: Array  # the coefficients of `count_terms`: what they miss of ln N_exp


class Data(NamedTuple):
    """The arrays of one fit."""

    selection: Selection
    frames: Frames
    polynomials: list[Array]  # (10, event), for each component of the mixtures
    scales: Scales
    is_real: Array  # (event,): false for those that only pad the arrays


def count_terms(white: Array) -> Array:
    """The terms of a quadratic in the white coordinates, of which only the first few are curved.

    They level off, or a slope that was fitted inside the posterior would reward leaving it.
    """
    xp = namespace(white)
    linear = _REACH * xp.tanh(white / _REACH)
    return xp.hstack([xp.ones((len(white), 1)), linear, products(white[:, :_MAX_CURVED])])


def padded(values: Array, fill: float | None = None) -> Array:
    """With the last axis brought to a round length, by `fill` or else by repeats."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % ROUND_LENGTH)]
    if fill is None:
        return np.pad(values, widths, "wrap")
    return np.pad(values, widths, constant_values=fill)


@dataclass(frozen=True, eq=False)
class Joint:
    """The compiled programs of the joint posterior."""

    prior: Prior
    smoothing: Smoothing

    def data(
        self, transport: Transport, grid: Grid, frames: Frames, mixtures: Mixtures,
        injections: tuple[Array, ...],
    ) -> Data:  # fmt: skip
        """The arrays of a fit, with unit scales and with no correction to the count."""
        size, is_real = len(self.prior.sampled), padded(np.ones(len(frames.ratio_scale), bool), 0)
        *coordinates, log_weight = injections
        found = tuple(map(_single, [*map(padded, coordinates), padded(log_weight, -1e4)]))
        correction = 0 * count_terms(np.zeros((1, size)))[0]
        selection = Selection(transport, self.smoothing.knots(grid), found, correction)
        axes = np.eye(3)[..., None].repeat(len(is_real), 2)
        return Data(
            selection=jax.device_put(selection),
            frames=jax.tree.map(lambda field: _single(padded(field)), frames),
            polynomials=list(map(_single, padded(mixtures.polynomials()).swapaxes(0, 1))),
            scales=Scales(np.eye(size), np.zeros((3, len(is_real))), axes).on_device(),
            is_real=jax.device_put(is_real),
        )

    @float64
    def log_count(self, selection: Selection, position: Array) -> Array:
        """ln N_exp at R0 = 1 as NUTS sees it, at rows of positions."""
        whites = jax.device_get(selection.transport).whiten(position)[0]
        return np.array([float(self.population(selection, white)[1]) for white in whites])

    @cached_property
    def population(self) -> Callable[[Selection, Array], tuple[SmoothRate, Array, Array]]:
        """The rate, ln N_exp at R0 = 1 and the log hyperprior, at one point's white coordinates."""
        return jax.jit(self._traced_once, compiler_options=KEEP_BARRIERS)

    @cached_property
    def density(self) -> Density:
        """The log posterior of NUTS's vectors."""
        return Density(self.gradient)

    def gradient(self, data: Data, vector: Array) -> tuple[Array, Array]:
        """The log posterior at one of NUTS's vectors, and its gradient."""
        size = len(data.scales.hyper)
        hyper, latents = vector[:size].astype(float), list(vector[size:].reshape(3, -1))
        value, slopes = jax.value_and_grad(self._log_posterior, (0, 1))(hyper, latents, data)
        first, rest = optimization_barrier(slopes)
        return value, jnp.concatenate([first.astype(vector.dtype), *rest])

    @cached_property
    def _traced_once(self) -> Callable[[Selection, Array], tuple[SmoothRate, Array, Array]]:
        return jax.jit(self._population)

    def _population(self, selection: Selection, white: Array) -> tuple[SmoothRate, Array, Array]:
        position, log_jacobian = selection.transport.restore(white[None])
        point = optimization_barrier(self.prior.points(position)[0])
        rate = self.smoothing.tables(point, selection.knots)
        *found, log_weight = deal(list(selection.injections))
        log_count = jnp.log(jnp.exp(rate(*found) + log_weight).sum(dtype=float))
        log_count += count_terms(white[None])[0] @ selection.count_correction
        return rate, log_count, (self.prior.log_density_inside(position) - log_jacobian)[0]

    def _log_posterior(self, hyper: Array, latents: list[Array], data: Data) -> Array:
        rate, log_count, log_prior = self._traced_once(data.selection, data.scales.hyper @ hyper)
        white = optimization_barrier(deal(affine(data.scales.centre, data.scales.axes, latents)))
        *logs, log_event_prior = data.frames.place(white)
        events = _log_mixture(data.polynomials, white) + rate(*logs) - log_event_prior
        of_count = self.prior.rate.log_integral(jnp.exp(log_count)[None], data.is_real.sum())[0]
        return log_prior + of_count + jnp.where(data.is_real, events, 0).sum(dtype=float)


def _log_mixture(polynomials: list[Array], white: list[Array]) -> Array:
    """The log density of each event's mixture, written out so that it is one vectorised loop."""
    terms = monomials(white)
    parts = [sum(c * term for c, term in zip(one, terms, strict=True)) for one in polynomials]
    peak = stop_gradient(reduce(jnp.maximum, parts))
    return peak + jnp.log(sum(jnp.exp(jnp.maximum(part - peak, -60)) for part in parts))


def _single(values: Array) -> Array:
    return jax.device_put(single(values))
