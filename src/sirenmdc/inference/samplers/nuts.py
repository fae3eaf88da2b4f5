"""The No-U-Turn sampler (Hoffman and Gelman 2014), by BlackJAX, for very many coordinates.

The coordinates must already have about unit scales. The vectors are in float32, and the log density
is counted from where each trajectory starts, so that single precision is enough for it too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import metrics, nuts
from blackjax.mcmc.integrators import IntegratorState

from sirenmdc.arrays import KEEP_BARRIERS, Array, Scalar, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.samplers.markov import Hamiltonian, r_hat
from sirenmdc.inference.target import TooRoughError
from sirenmdc.threads import spread

N_CHAINS = 4
_ACCEPTANCE = 0.8
_WARM_UP_BLOCKS = 10
_MAX_DEPTH = 6
_DIVERGENCE = 1000.0
"""An error in the energy past which a trajectory is given up."""
_SUSPECT_R_HAT = 1.05
_MAX_STEP = 0.6
"""The split leapfrog is exact for a unit Gaussian, so its step could otherwise grow to a period."""
_JITTER = 0.1
"""In the step, from draw to draw. A trajectory of just one period would miss its own U-turn."""

WithGradient = Callable[[Array], tuple[Array, Array]]


class Density:
    """A log density, compiled into one program that takes NUTS's steps and lone gradients alike.

    A second program for the gradient would take as long again to compile.
    """

    def __init__(self, with_gradient: Callable[[Any, Array], tuple[Array, Array]]) -> None:
        """`with_gradient` takes some arrays of data and a vector, and JAX can trace it."""
        self._program = jax.jit(partial(_trajectory, with_gradient), compiler_options=KEEP_BARRIERS)

    def at(self, data: Any, vector: Array, level: float = 0.0) -> tuple[float, Array]:
        """The log density and its gradient. The former is as precise as it is near to `level`."""
        vector = np.asarray(vector, np.float32)
        zeros = np.zeros_like(vector)
        start = IntegratorState(vector, zeros, np.float32(0), zeros)
        # One step of no length, after which the trajectory is given up.
        _, end, _ = self._follow(data, start, level, 0.0, -np.inf, 0)
        return level + float(end.logdensity), np.asarray(end.logdensity_grad)

    def draw(
        self, data: Any, start: IntegratorState, level: float, step: float, seed: int
    ) -> tuple[IntegratorState, Array]:
        """The next state; and the acceptance, whether it diverged, and the number of gradients.

        The states' log densities are counted from `level`.
        """
        state, _, record = self._follow(data, start, level, step, _DIVERGENCE, seed)
        return state, np.asarray(record)

    @float64
    def _follow(
        self, data: Any, start: IntegratorState, level: float, step: float, limit: float,
        seed: int,
    ) -> tuple[IntegratorState, IntegratorState, Array]:  # fmt: skip
        numbers = np.float64(level), np.float32(step), np.float32(limit), np.uint32(seed)
        return self._program(data, start, *numbers)


class Posterior(NamedTuple):
    """What NUTS samples."""

    density: Density
    data: Any
    is_moving: Array  # for each coordinate. The others stay at zero, and have no gradient.
    kept: Callable[[Array], Array]  # the hyperparameters' positions, from the first coordinates
    n_kept: int
    is_astray: Callable[[Array], bool]  # whether the density is too high at any of such positions


class Nuts(Hamiltonian):
    """Only the hyperparameters' history is kept, and never that of the latent values."""

    block, min_steps, max_steps = 10, 60, 20_000

    def __init__(self, posterior: Posterior, first: Array, run: Run) -> None:
        """`first` has a row for each chain, at which the density is not zero."""
        super().__init__(run)
        self._posterior, self._first = posterior, first.astype(np.float32)

    def start(self, rng: np.random.Generator) -> State:
        def adapt(state: State, rng: np.random.Generator) -> State:
            state, blocks = self._move(state, 3, rng), state["blocks"] + 1
            step = state["step"] * np.exp(2.0 * (state["acceptance"] - _ACCEPTANCE) / blocks**0.5)
            return state | {"step": min(step, _MAX_STEP), "blocks": blocks}

        self.run.describe("NUTS warm-up")
        _, data, is_moving, _, n_kept, _ = posterior = self._posterior
        levels = np.array([posterior.density.at(data, vector)[0] for vector in self._first])
        first = self.afresh(N_CHAINS, n_kept) | {"vectors": self._first, "levels": levels}
        first |= {"step": min(1.2 * is_moving.sum() ** -0.25, _MAX_STEP), "blocks": 0}
        first |= {"restarts": 0, "shortened": 0}
        state = self.run.at("warm-up").iterate(
            lambda _: first, adapt, lambda state: state["blocks"] == _WARM_UP_BLOCKS
        )
        return state | self.afresh(N_CHAINS, n_kept)

    def advance(self, state: State, rng: np.random.Generator) -> State:
        state = self._move(state, self.block, rng)
        history = state["history"]
        if r_hat(history) > _SUSPECT_R_HAT and self._posterior.is_astray(history[:, -1]):
            raise TooRoughError("the chains keep leaving the posterior; narrow the priors")
        return self.shortened_if_diverging(state)

    def _move(self, state: State, count: int, rng: np.random.Generator) -> State:
        """Take `count` draws in every chain."""
        seeds, began = rng.integers(2**31, size=(N_CHAINS, count)), self.run.seconds
        # Chains that each used several devices at once could wait for one another for ever.
        each: Callable = spread if jax.device_count() == 1 else map
        chain = partial(self._chain, float(state["step"]))
        chains = each(chain, state["vectors"], state["levels"], seeds)
        vectors, levels, records = map(np.array, zip(*chains, strict=True))
        acceptance, divergent, gradients = records[..., :3].sum(axis=(0, 1))
        self.run.count(int(gradients))
        kept = self._posterior.kept(records[..., 3:].reshape(seeds.size, -1))
        history = np.hstack([state["history"], kept.reshape(N_CHAINS, count, -1)])
        work = self.counted(state, seeds.size, divergent, gradients, self.run.seconds - began)
        moved = {"vectors": vectors, "levels": levels, "history": history}
        return state | work | moved | {"acceptance": acceptance / seeds.size}

    def _chain(
        self, step: float, vector: Array, level: float, seeds: Array
    ) -> tuple[Array, float, Array]:
        """The last vector and its log density, and a row of numbers for each draw."""
        density, data, is_moving, _, n_kept, _ = self._posterior
        (level, gradient), records = density.at(data, vector, level), []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            momentum = rng.standard_normal(len(vector), np.float32) * is_moving
            start = IntegratorState(vector, momentum, np.float32(0), gradient)
            length = step * rng.uniform(1 - _JITTER, 1 + _JITTER)
            end, record = density.draw(data, start, level, length, seed)
            vector, gradient = np.asarray(end.position), np.asarray(end.logdensity_grad)
            level += float(end.logdensity)
            records.append(np.r_[record, vector[:n_kept]].astype(float))
        return vector, level, np.array(records)


def _trajectory(
    with_gradient: Callable, data: Any, start: IntegratorState, level: Scalar, step: Scalar,
    limit: Scalar, seed: Scalar,
) -> tuple[IntegratorState, IntegratorState, Array]:  # fmt: skip
    """The state that NUTS picks, an end of the trajectory, and the draw's record.

    That end is the one that has a gradient, if only one has.
    """

    @float64
    def relative(vector: Array) -> tuple[Array, Array]:
        value, gradient = with_gradient(data, vector)
        return (value - level).astype(jnp.float32), gradient

    def kinetic_energy(momentum: Array, position: Array = None) -> Scalar:
        """It too is counted from the start."""
        return jnp.sum((momentum - start.momentum) * (momentum + start.momentum)) / 2

    with jax.enable_x64(False):
        is_turning = metrics.default_metric(jnp.ones_like(start.position)).check_turning
        propose = nuts.iterative_nuts_proposal(
            partial(_leapfrog, relative), kinetic_energy, is_turning, _MAX_DEPTH, limit
        )
        state, info = propose(jax.random.key(seed), start, step)
        ends = info.trajectory_leftmost_state, info.trajectory_rightmost_state
        end = jax.tree.map(partial(jnp.where, ends[0].logdensity_grad.any()), *ends)
        record = info.acceptance_rate, info.is_divergent, info.num_integration_steps
        return state, end, jnp.array(record)


def _leapfrog(with_gradient: WithGradient, state: IntegratorState, step: Scalar) -> IntegratorState:
    """One step of the split leapfrog (Shahbaba, Lan, Johnson and Neal 2014).

    Its drift follows the motion in a unit Gaussian exactly, and its kicks have only the rest of the
    force, so that the many coordinates that are nearly Gaussian add little error to the energy.
    """
    position, momentum, _, gradient = state
    momentum += step / 2 * (gradient + position)
    cos, sin = jnp.cos(step), jnp.sin(step)
    position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
    value, gradient = with_gradient(position)
    return IntegratorState(position, momentum + step / 2 * (gradient + position), value, gradient)
