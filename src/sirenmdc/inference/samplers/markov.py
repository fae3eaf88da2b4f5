"""Running Markov chains, a block of steps at a time, until they have converged."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from arviz_stats.base import array_stats

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.samplers import Chains
from sirenmdc.inference.target import FitError

MAX_R_HAT = 1.01
MAX_DIVERGENT, _FEW_DIVERGENT = 0.005, 10
_CAUTION = 0.7
_DRIFT_ERRORS, _MAX_DROPS = 5, 50

Redraw = Callable[[State, Array, np.random.Generator], State]
"""The other half of a Gibbs sampler. It is given the chains' positions, and redraws the latent
values that their density depends on. It keeps those in the state."""


class NotConvergedError(FitError):
    """The chains have taken all the steps that they may."""


def effective_size(chains: Array) -> Array:
    """Each coordinate's bulk effective sample size (Vehtari et al. 2021), at most all the draws."""
    with np.errstate(invalid="ignore", divide="ignore"):
        size = array_stats.ess(chains, chain_axis=0, draw_axis=1)
    is_moving = np.ptp(chains, axis=(0, 1)) > 0
    return np.clip(np.nan_to_num(size) * is_moving, 1, chains.shape[0] * chains.shape[1])


def r_hat(chains: Array) -> float:
    """The worst coordinate's rank-normalised split R-hat, of the same paper."""
    with np.errstate(invalid="ignore", divide="ignore"):
        each = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
    return float(np.nan_to_num(each, nan=np.inf).max())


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
    redraw: Redraw | None = None

    def __init__(self, run: Run) -> None:
        self.run = run

    @abstractmethod
    def start(self, rng: np.random.Generator) -> State:
        """The chains after their warm-up, with an empty history."""

    @abstractmethod
    def advance(self, state: State, rng: np.random.Generator) -> State: ...

    def diagnostics(self, state: State) -> Diagnostics:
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
        if steps >= self.max_steps + 2 * size / len(history):
            raise NotConvergedError(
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
        if state["history"].size:
            self.run.note_draws(state["history"])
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


class Hamiltonian(Markov):
    """Chains that follow a gradient. Their state has a `step`, and the totals of `afresh`."""

    max_shortenings = 4

    @staticmethod
    def afresh(n_chains: int, dimension: int) -> State:
        """The entries of a state that has no history yet."""
        totals = dict.fromkeys(["draws", "divergent", "leapfrogs", "seconds"], 0)
        return totals | {"history": np.empty((n_chains, 0, dimension))}

    @staticmethod
    def counted(state: State, draws: int, divergent: int, leapfrogs: int, seconds: float) -> State:
        """Those totals, after some more draws."""
        more = {"draws": draws, "divergent": divergent, "leapfrogs": leapfrogs, "seconds": seconds}
        return {name: state[name] + value for name, value in more.items()}

    def shortened_if_diverging(self, state: State) -> State:
        """Divergences show a region that the chains cannot enter, so their draws are given up."""
        # A short chain is given the benefit of the doubt.
        if state["divergent"] < max(MAX_DIVERGENT * state["draws"], _FEW_DIVERGENT):
            return state
        if state.get("shortened", 0) == self.max_shortenings:
            raise NotConvergedError(
                "the chains keep diverging, however short their steps; narrow the priors"
            )
        n_chains, _, dimension = state["history"].shape
        caution = {name: state.get(name, 0) + 1 for name in ("restarts", "shortened")}
        return (
            state | self.afresh(n_chains, dimension) | caution | {"step": _CAUTION * state["step"]}
        )

    def is_done(self, state: State, size: int) -> bool:
        return super().is_done(state, size) and state["divergent"] < MAX_DIVERGENT * state["draws"]

    def diagnostics(self, state: State) -> Diagnostics:
        return super().diagnostics(state) | {
            "divergent_fraction": state["divergent"] / state["draws"],
            "seconds_per_leapfrog": state["seconds"] / state["leapfrogs"],
            "step_size": state["step"],
            "leapfrog_steps": state["leapfrogs"] / state["draws"],
        }
