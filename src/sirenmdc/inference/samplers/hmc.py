"""Hamiltonian Monte Carlo (Neal 2011), by BlackJAX, on the kernels' own gradient.

The chains move in the probits of the position, and all take the same number of leapfrog steps, so
that one batch of tables serves them. That number varies from draw to draw, so that no orbit comes
back to its start.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc import hmc

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.likelihood.callback import as_jax_function, spare_device
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.inference.samplers import Chart
from sirenmdc.inference.samplers.markov import Hamiltonian
from sirenmdc.inference.samplers.mass_matrix import fisher_root
from sirenmdc.randomness import GOLDEN

WithGradient = Callable[[Array], tuple[Array, Array]]
N_CHAINS = BATCH
_ACCEPTANCE = 0.78
_TURN, _LONGEST_TURN = 1.4, 5.0
"""The mean length of a trajectory, in deviations of the widest coordinate."""


class Points(NamedTuple):
    """Where each chain stands."""

    probit: Array
    log_density: Array
    gradient: Array  # in the white coordinates


class Stride(NamedTuple):
    """Bounds on the trajectories that the warm-up chooses. A turn is a length, in deviations."""

    least_turn: float = _TURN
    longest_warm_up_turn: float = np.inf
    step_share: float = 1.0  # of the step that the warm-up found, which the chains then take
    max_leapfrogs: int = 96


USUAL_STRIDE = Stride()


class Transition:
    """One step of BlackJAX's kernel for all the chains, which calls back for their gradients."""

    def __init__(self, in_probits: WithGradient) -> None:
        self._in_probits = in_probits
        self._error: BaseException | None = None
        log_density = as_jax_function(lambda white: self._in_white(white)[0], self._in_white)
        self._compiled = jax.jit(partial(self._of_all_chains, log_density))

    def __call__(
        self, starts: Points, root: Array, steps: Array, n_steps: int, rng: np.random.Generator
    ) -> tuple[Points, Array, Array]:
        """The new points, each one's chance of acceptance, and whether its trajectory diverged.

        Each chain counts from where it stands, so that single precision is enough for JAX.
        """
        self._starts, self._root, zeros = starts, root, np.zeros(starts.probit.shape, np.float32)
        chains = hmc.HMCState(zeros, zeros[:, 0], starts.gradient.astype(np.float32))
        seeds = rng.integers(2**32, size=(len(zeros), 2), dtype=np.uint32)
        given = seeds, chains, steps.astype(np.float32), np.int32(n_steps)
        with jax.enable_x64(False):
            results = self._compiled(*jax.device_put(given, spare_device()))
        (white, rise, gradient), acceptance, is_divergent = jax.device_get(results)
        if self._error:
            raise self._error
        ends = Points(
            starts.probit + white @ root.T, starts.log_density + rise, gradient.astype(float)
        )
        return ends, acceptance, is_divergent

    @staticmethod
    def _of_all_chains(
        log_density: Callable, seeds: Array, chains: hmc.HMCState, steps: Array, n_steps: int
    ) -> tuple[hmc.HMCState, Array, Array]:
        def of_chain(seed: Array, chain: hmc.HMCState, step: Array) -> tuple:
            key = jax.random.wrap_key_data(seed, impl="threefry2x32")
            unit_mass = jnp.ones_like(chain.position)
            chain, info = hmc.build_kernel()(key, chain, log_density, step, unit_mass, n_steps)
            return chain, info.acceptance_rate, info.is_divergent

        return jax.vmap(of_chain)(seeds, chains, steps)

    def _in_white(self, white: Array) -> tuple[Array, Array]:
        """An interrupt or an error is held until JAX has returned, which would hide its kind."""
        try:
            if not self._error:
                moved = np.nan_to_num(white, posinf=0, neginf=0) @ self._root.T
                log_density, gradient = self._in_probits(self._starts.probit + moved)
                return log_density - self._starts.log_density, gradient @ self._root
        except BaseException as error:
            self._error = error
        return np.zeros(len(white)), np.zeros(white.shape)


class Hmc(Hamiltonian):
    """The state's `root`, of the inverse mass matrix, maps white coordinates to probits."""

    block, min_steps, max_steps = 10, 60, 6000
    jump: Callable[[Array, np.random.Generator], Array] | None = None
    """Another move of the chains' positions, which is made before every second trajectory."""

    def __init__(
        self, starts: Array, covariance: Array, in_probits: WithGradient, box: Chart,
        warm_up: tuple[int, ...], run: Run, stride: Stride = USUAL_STRIDE,
    ) -> None:  # fmt: skip
        """`starts` are probits, one for each chain, and `covariance` is a guess at theirs.

        `warm_up` has the number of draws in each round of adaptation.
        """
        super().__init__(run)
        self._starts, self._covariance, self._warm_up = starts, covariance, warm_up
        self._in_probits, self._box, self._stride = in_probits, box, stride
        self._transition = Transition(in_probits)

    @classmethod
    def among(
        cls, draws: Array, in_probits: WithGradient, box: Chart, run: Run,
        warm_up: tuple[int, ...] | None = None, stride: Stride = USUAL_STRIDE,
    ) -> Hmc:  # fmt: skip
        """Chains that start among rough draws of the posterior, and take their scales from them."""
        size, rng = draws.shape[1], run.rng("starts")

        def scales(_: np.random.Generator) -> State:
            probits = box.probit(draws[:: max(1, len(draws) // max(128, 8 * size))])
            # The white coordinates of a first guess, which the estimate is drawn towards.
            root = np.linalg.cholesky(np.cov(box.probit(draws).T) + 1e-10 * np.eye(size))
            return _mass_matrix(root, probits, in_probits(probits)[1] @ root)

        root = run.at("scales").once(scales)["root"]
        starts = box.probit(rng.choice(draws, N_CHAINS, replace=False))
        of_size = (12, 8) if size < 25 else (4 * int(size**0.5), size, 15)
        return cls(starts, root @ root.T, in_probits, box, warm_up or of_size, run, stride)

    def start(self, rng: np.random.Generator) -> State:
        def adapt(state: State, rng: np.random.Generator) -> State:
            self.run.describe(f"warming up, with steps of {state['step']:.2f}")
            state, probits, gradients = self._move(state, self._warm_up[state["rounds"]], rng, True)
            self.run.note_draws(self._box.position(probits))
            if (rounds := state["rounds"] + 1) < len(self._warm_up):
                state = state | _mass_matrix(state["root"], probits, gradients)
            return state | {"rounds": rounds}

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
        step = self._stride.step_share * state["step"]
        return state | self.afresh(N_CHAINS, size) | {"step": step}

    def advance(self, state: State, rng: np.random.Generator) -> State:
        state, probits, _ = self._move(state, self.block, rng, False)
        history = np.hstack([state["history"], self._box.position(probits)])
        return self.shortened_if_diverging(state | {"history": history})

    def _move(
        self, state: State, count: int, rng: np.random.Generator, is_adapting: bool
    ) -> tuple[State, Array, Array]:
        """The new state; and the probits and white gradients, as (chain, draw, coordinate)."""
        root, probit, began = state["root"], state["probit"], self.run.seconds
        turn = max(state["turn"], self._stride.least_turn)
        turn = min(turn, self._stride.longest_warm_up_turn) if is_adapting else turn
        step, divergent, leapfrogs, phase, visited = float(state["step"]), 0, 0, rng.random(), []
        for index in range(count):
            if self.redraw:
                state = self.redraw(state, self._box.position(probit), rng)
            if self.jump and index % 2 == 0:
                probit = self._box.probit(self.jump(self._box.position(probit), rng))
            if self.redraw or index == 0 or (self.jump and index % 2 == 0):
                chains = self._at(probit, root)
            length = turn * (0.4 + 1.2 * ((phase + index * GOLDEN) % 1))
            n_steps = int(np.clip(length / step + rng.random(), 1, self._stride.max_leapfrogs))
            steps = step * rng.uniform(0.6, 1.3, N_CHAINS)
            chains, acceptance, is_divergent = self._transition(chains, root, steps, n_steps, rng)
            visited.append(chains)
            probit = chains.probit
            divergent += is_divergent.sum()
            leapfrogs += n_steps * N_CHAINS
            if is_adapting:
                step *= np.exp(1.5 * (acceptance.mean() - _ACCEPTANCE) / np.sqrt(1 + index))

        probits, _, gradients = (np.stack(field, axis=1) for field in zip(*visited, strict=True))
        work = self.counted(state, N_CHAINS * count, divergent, leapfrogs, self.run.seconds - began)
        return state | work | {"probit": probits[:, -1], "step": step}, probits, gradients

    def _at(self, probit: Array, root: Array) -> Points:
        log_density, gradient = self._in_probits(probit)
        return Points(probit, log_density, gradient @ root)


def _mass_matrix(root: Array, probits: Array, white_gradients: Array) -> State:
    """The next root, and the length of trajectory that crosses the widest coordinate."""
    draws, gradients = (x.reshape(-1, len(root)) for x in (probits, white_gradients))
    root = fisher_root(root, draws, gradients)
    widest = np.max(draws.std(axis=0) / np.linalg.norm(root, axis=1))
    return {"root": root, "turn": np.clip(_TURN * widest, _TURN, _LONGEST_TURN)}
