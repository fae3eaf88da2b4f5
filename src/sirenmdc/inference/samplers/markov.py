"""Running Markov chains, a block of steps at a time, until they have converged."""

from abc import ABC, abstractmethod

import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.samplers import Chains
from sirenmdc.inference.target import FitError

MAX_R_HAT = 1.01
_DRIFT_ERRORS, _MAX_DROPS = 5, 50


def effective_size(chains: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        size = np.nan_to_num(effective_sample_size(chains))
    # Chains that swing from side to side can have a negative estimate of their correlation time.
    total = chains.shape[0] * chains.shape[1]
    return np.where(size < 0, total, np.clip(size, 1, total))


def r_hat(chains: Array) -> float:
    """The worst split R-hat, of the draws and of their distances from the median."""
    both = np.concatenate([chains, abs(chains - np.median(chains, axis=(0, 1)))], axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.nan_to_num(split_gelman_rubin(both), nan=np.inf).max())


def milestone(count: int, growth: float) -> int:
    """The last of a geometric series of whole numbers, from 1, that `count` has reached."""
    reached = 1
    while (following := int(growth * reached) + 1) <= count:
        reached = following
    return reached


class Markov(ABC):
    """A state's `history` is (chain, step, dimension), and grows by `block` steps at a time."""

    block: int
    min_steps: int
    max_steps: int

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def start(self, rng: np.random.Generator) -> State:
        """The chains after their warm-up, with an empty history."""

    @abstractmethod
    def advance(self, state: State, rng: np.random.Generator) -> State: ...

    def diagnostics(self, state: State) -> dict[str, float]:
        return {"r_hat": r_hat(state["history"]), "restarts": state.get("restarts", 0)}

    def __call__(self, size: int) -> Chains:
        state = self.run.iterate(self.start, self._go_on, lambda now: self.is_done(now, size))
        return Chains(state["history"], self.diagnostics(state))

    def is_done(self, state: State, size: int) -> bool:
        history, steps = state["history"], state["history"].shape[1]
        if not self._is_due(steps):
            return False
        effective, agreement = effective_size(history).min(), r_hat(history)
        self.run.describe(f"{effective:.0f} of {size} effective draws, R-hat {agreement:.3f}")
        if effective >= size and agreement < MAX_R_HAT:
            return True
        if steps >= self.max_steps + size:
            raise FitError(
                f"the chains did not converge in {steps} steps (R-hat {agreement:.3f}, "
                f"{effective:.0f} effective draws); narrow the priors"
            )
        return False

    def _is_due(self, steps: int) -> bool:
        blocks = steps // self.block
        return steps >= self.min_steps and milestone(blocks, 1.08) == blocks

    def _go_on(self, state: State, rng: np.random.Generator) -> State:
        """Advance, and drop the first half of the history if it is still burn-in."""
        state = self.advance(state, rng)
        steps, restarts = state["history"].shape[1], state.get("restarts", 0)
        if not self._is_due(steps) or restarts >= _MAX_DROPS:
            return state
        half = steps // self.block // 2 * self.block
        early, late = state["history"][:, :half], state["history"][:, half:]
        # The median, since one chain's long stay in a tail is no burn-in.
        drift = abs(np.median(early.mean(axis=1) - late.mean(axis=1), axis=0))
        error = late.std(axis=(0, 1)) * np.sqrt(2 / effective_size(late))
        if np.all(drift <= _DRIFT_ERRORS * error):
            return state
        return state | {"history": late, "restarts": restarts + 1}
