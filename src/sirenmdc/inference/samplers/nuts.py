"""NumPyro's NUTS, for a potential whose coordinates already have unit scales."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from sirenmdc.arrays import Array, float64
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.samplers.markov import Hamiltonian, r_hat
from sirenmdc.inference.target import TooRoughError
from sirenmdc.threads import spread

N_CHAINS = 4
_ACCEPTANCE = 0.8
_WARM_UP_BLOCKS = 10
_MAX_DEPTH = 7
_SUSPECT_R_HAT = 1.05


class Potential(NamedTuple):
    energy: Callable[[Any, Array], tuple]  # of the data and one flat vector; extras may follow it
    gradient: Callable[[Any, Array], tuple]  # that tuple and the gradient, compiled
    data: Any
    kept: Callable[[Array], Array]  # the hyperparameters' positions, from the first entries
    n_kept: int
    is_astray: Callable[[Array], bool]  # whether the energy is too low at any of such positions


class Nuts(Hamiltonian):
    """Only the hyperparameters' history is kept, so memory does not grow with the latents'."""

    block, min_steps, max_steps = 10, 60, 20_000

    def __init__(self, potential: Potential, first: Array, run: Run) -> None:
        """`first` has a row for each chain, at which the energy is finite."""
        super().__init__(run)
        self._potential, self._first = potential, first
        self._transition = jax.jit(partial(_transition, potential.energy))

    def start(self, rng: np.random.Generator) -> State:
        def adapt(state: State, rng: np.random.Generator) -> State:
            state, blocks = self._move(state, 3, rng), state["blocks"] + 1
            step = state["step"] * np.exp(2.5 * (state["acceptance"] - _ACCEPTANCE) / blocks**0.5)
            return state | {"step": step, "blocks": blocks}

        self.run.describe("NUTS warm-up")
        first = self.afresh(N_CHAINS, self._potential.n_kept) | {
            "vectors": self._first,
            "restarts": 0,
        }
        first |= {"step": self._first.shape[1] ** -0.25, "blocks": 0, "shortened": 0}
        state = self.run.at("warm-up").iterate(
            lambda _: first, adapt, lambda state: state["blocks"] == _WARM_UP_BLOCKS
        )
        return state | self.afresh(N_CHAINS, self._potential.n_kept)

    def advance(self, state: State, rng: np.random.Generator) -> State:
        state = self._move(state, self.block, rng)
        history = state["history"]
        if r_hat(history) > _SUSPECT_R_HAT and self._potential.is_astray(history[:, -1]):
            raise TooRoughError("the chains keep leaving the posterior; narrow the priors")
        return self.shortened_if_diverging(state)

    def _move(self, state: State, count: int, rng: np.random.Generator) -> State:
        seeds, began = rng.integers(2**31, size=(N_CHAINS, count)), self.run.seconds
        # Chains that each used several devices at once could wait for one another for ever.
        each: Callable = spread if jax.device_count() == 1 else map
        chains = each(partial(self._chain, float(state["step"])), state["vectors"], seeds)
        vectors, records = map(np.array, zip(*chains, strict=True))
        acceptance, divergent, leapfrogs = records[..., :3].sum(axis=(0, 1))
        self.run.count(int(leapfrogs))
        kept = self._potential.kept(records[..., 3:].reshape(seeds.size, -1)).reshape(
            N_CHAINS, count, -1
        )
        work = self.counted(state, seeds.size, divergent, leapfrogs, self.run.seconds - began)
        return (
            state
            | work
            | {
                "vectors": vectors,
                "history": np.hstack([state["history"], kept]),
                "acceptance": acceptance / seeds.size,
            }
        )

    @float64
    def _chain(self, step: float, vector: Array, seeds: Array) -> tuple[Array, Array]:
        data, records = self._potential.data, []
        (energy, *_), force = self._potential.gradient(data, vector)
        point = jax.device_put(vector), energy, force
        for seed in seeds:
            point, record = self._transition(data, point, step, seed)
            records.append(np.r_[record, np.asarray(point[0])[: self._potential.n_kept]])
        return np.asarray(point[0]), np.array(records)


def _transition(energy: Callable, data: Any, point: tuple, step: float, seed: int) -> tuple:
    begin, sample = hmc(potential_fn=lambda vector: energy(data, vector)[0], algo="NUTS")
    options = {"adapt_step_size": False, "adapt_mass_matrix": False, "max_tree_depth": _MAX_DEPTH}
    state = sample(begin(ParamInfo(*point), 0, step, rng_key=jax.random.key(seed), **options))
    record = jax.numpy.array([state.accept_prob, state.diverging, state.num_steps])
    return (state.z, state.potential_energy, state.z_grad), record
