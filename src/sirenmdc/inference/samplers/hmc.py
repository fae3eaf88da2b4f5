"""Hamiltonian Monte Carlo (Neal 2011), by BlackJAX, on the kernels' own gradient.

The chains move in the probits of the position, and all take the same number of leapfrog steps, so
that one batch of tables serves them. That number varies from draw to draw, so that no orbit comes
back to its start. The mass matrix is the one that minimises the Fisher divergence from a unit
Gaussian, as in nutpie: the geometric mean of the draws' covariance and of the inverse covariance of
their gradients.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import hmc

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.likelihood.callback import as_jax_function
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.inference.samplers.markov import Hamiltonian
from sirenmdc.inference.samplers.transport import Box

WithGradient = Callable[[Array], tuple[Array, Array]]
N_CHAINS = BATCH
_ACCEPTANCE = 0.78
_TURN, _LONGEST_TURN = 1.4, 5.0
"""The mean length of a trajectory, in deviations of the widest coordinate."""
_MAX_LEAPFROGS = 96
_PRIOR_DRAWS = 5
"""The last mass matrix counts for so many draws in the next."""
_GOLDEN = (5**0.5 - 1) / 2


class Hmc(Hamiltonian):
    """The state's `root`, of the inverse mass matrix, maps white coordinates to probits."""

    block, min_steps, max_steps = 10, 60, 6000

    def __init__(
        self, starts: Array, covariance: Array, in_probits: WithGradient, box: Box,
        warm_up: tuple[int, ...], run: Run,
    ) -> None:  # fmt: skip
        """`starts` are probits, one for each chain, and `covariance` is a guess at theirs.

        `warm_up` has the number of draws in each round of adaptation.
        """
        super().__init__(run)
        self._starts, self._covariance, self._warm_up = starts, covariance, warm_up
        self._in_probits, self._box = in_probits, box
        self._in_white: WithGradient = in_probits
        self._error: BaseException | None = None
        log_density = as_jax_function(lambda white: self._guarded(white)[0], self._guarded)
        self._transition = jax.jit(partial(_transition, log_density))

    @classmethod
    def among(cls, draws: Array, in_probits: WithGradient, box: Box, run: Run) -> "Hmc":
        """Chains that start among rough draws of the posterior, and take their scales from them."""
        size, rng = draws.shape[1], run.rng("starts")

        def scales(_: np.random.Generator) -> State:
            probits = box.probit(draws[:: max(1, len(draws) // max(128, 8 * size))])
            # The white coordinates of a first guess, which the estimate is drawn towards.
            root = np.linalg.cholesky(np.cov(box.probit(draws).T) + 1e-10 * np.eye(size))
            return _mass_matrix(root, probits, in_probits(probits)[1] @ root)

        root = run.at("scales").once(scales)["root"]
        starts = box.probit(rng.choice(draws, N_CHAINS, replace=False))
        warm_up = (12, 8) if size < 25 else (4 * int(size**0.5), size, 15)
        return cls(starts, root @ root.T, in_probits, box, warm_up, run)

    def start(self, rng: np.random.Generator) -> State:
        def adapt(state: State, rng: np.random.Generator) -> State:
            self.run.describe(f"warming up, with steps of {state['step']:.2f}")
            state, probits, gradients = self._move(state, self._warm_up[state["rounds"]], rng, True)
            self.run.note_draws(self._box.position(probits))
            if (rounds := state["rounds"] + 1) == len(self._warm_up):
                return state | {"rounds": rounds}
            return state | {"rounds": rounds} | _mass_matrix(state["root"], probits, gradients)

        size = self._starts.shape[1]
        first = {
            "probit": self._starts,
            "root": np.linalg.cholesky(self._covariance),
            "turn": _TURN,
        }
        first |= {"step": 0.8 * size**-0.25, "rounds": 0} | self.afresh(N_CHAINS, size)
        state = self.run.at("warm-up").iterate(
            lambda _: first, adapt, lambda state: state["rounds"] == len(self._warm_up)
        )
        return state | self.afresh(N_CHAINS, size)

    def advance(self, state: State, rng: np.random.Generator) -> State:
        state, probits, _ = self._move(state, self.block, rng, False)
        history = np.hstack([state["history"], self._box.position(probits)])
        return self.shortened_if_diverging(state | {"history": history})

    def _move(
        self, state: State, count: int, rng: np.random.Generator, is_adapting: bool
    ) -> tuple[State, Array, Array]:
        """The new state; and the probits and white gradients, as (chain, draw, coordinate)."""
        origin, root, began = state["probit"], state["root"], self.run.seconds
        level, gradient = self._in_probits(origin)

        # Each chain counts from where it stands, so that single precision is enough for JAX.
        def in_white(white: Array) -> tuple[Array, Array]:
            values, slopes = self._in_probits(origin + white @ root.T)
            return values - level, slopes @ root

        self._in_white = in_white
        zeros = np.zeros(origin.shape, np.float32)
        chains = hmc.HMCState(zeros, zeros[:, 0], (gradient @ root).astype(np.float32))
        step, divergent, leapfrogs, phase, visited = float(state["step"]), 0, 0, rng.random(), []
        for index in range(count):
            length = state["turn"] * (0.4 + 1.2 * ((phase + index * _GOLDEN) % 1))
            n_steps = int(np.clip(length / step + rng.random(), 1, _MAX_LEAPFROGS))
            steps = (step * rng.uniform(0.6, 1.3, N_CHAINS)).astype(np.float32)
            seed = rng.integers(2**32, size=(N_CHAINS, 2), dtype=np.uint32)
            chains, acceptance, is_divergent = jax.device_get(
                self._transition(seed, chains, steps, np.int32(n_steps))
            )
            if self._error:
                raise self._error
            visited.append(chains)
            divergent, leapfrogs = divergent + is_divergent.sum(), leapfrogs + n_steps * N_CHAINS
            if is_adapting:
                step *= np.exp(1.5 * (acceptance.mean() - _ACCEPTANCE) / np.sqrt(1 + index))

        probits = np.stack([origin + one.position @ root.T for one in visited], axis=1)
        work = self.counted(state, N_CHAINS * count, divergent, leapfrogs, self.run.seconds - began)
        gradients = np.stack([one.logdensity_grad for one in visited], axis=1)
        return state | work | {"probit": probits[:, -1], "step": step}, probits, gradients

    def _guarded(self, white: Array) -> tuple[Array, Array]:
        """An interrupt or an error is held until JAX has returned, which would hide its kind."""
        try:
            if not self._error:
                return self._in_white(np.nan_to_num(white, posinf=0, neginf=0))
        except BaseException as error:
            self._error = error
        return np.zeros(len(white)), np.zeros(white.shape)


def _transition(
    log_density: Callable, seeds: Array, chains: hmc.HMCState, steps: Array, n_steps: int
) -> tuple[hmc.HMCState, Array, Array]:
    def of_chain(
        seed: Array, chain: hmc.HMCState, step: Array
    ) -> tuple[hmc.HMCState, Array, Array]:
        key, unit = (
            jax.random.wrap_key_data(seed, impl="threefry2x32"),
            jnp.ones_like(chain.position),
        )
        chain, info = hmc.build_kernel()(key, chain, log_density, step, unit, n_steps)
        return chain, info.acceptance_rate, info.is_divergent

    with jax.enable_x64(False):
        return jax.vmap(of_chain)(seeds, chains, steps)


def _mass_matrix(root: Array, probits: Array, white_gradients: Array) -> State:
    """The next root, and the length of trajectory that crosses the widest coordinate."""
    draws, gradients = (x.reshape(-1, len(root)) for x in (probits, white_gradients))
    spread, stiffness = (
        (len(x) * np.atleast_2d(np.cov(x.T)) + _PRIOR_DRAWS * np.eye(len(root)))
        / (len(x) + _PRIOR_DRAWS)
        for x in (np.linalg.solve(root, draws.T).T, gradients.astype(float))
    )
    # The solution M of M stiffness M = spread.
    lower = np.linalg.cholesky(stiffness)
    values, vectors = np.linalg.eigh(lower.T @ spread @ lower)
    root = root @ np.linalg.solve(lower.T, vectors * values**0.25)
    widest = np.max(draws.std(axis=0) / np.linalg.norm(root, axis=1))
    return {"root": root, "turn": np.clip(_TURN * widest, _TURN, _LONGEST_TURN)}
