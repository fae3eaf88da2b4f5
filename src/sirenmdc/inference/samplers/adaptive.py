"""The `smc` sampler's chains, which go on from the particles, with the particles' moves.

The moves are refitted to the chains' history ever more rarely, so the adaptation dies away
(Roberts and Rosenthal 2007).
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.samplers.markov import Markov, milestone
from sirenmdc.inference.samplers.moves import SWEEP, LogDensity, Moves, start_at
from sirenmdc.inference.samplers.transport import Box

_WARM_UP_ROUNDS, _WARM_UP_STEPS = 2, 3
_REFIT_EVERY = 1500
_SWEEPS_A_REDRAW = 5
N_CHAINS = 4
_MAX_CLOUD, _THIN = 12_000, 8


class Adaptive(Markov):
    block, min_steps, max_steps = 200, 600, 400_000

    def __init__(self, cloud: Array, log_density: LogDensity, box: Box, run: Run) -> None:
        super().__init__(run)
        self._cloud, self._log_density, self._box = cloud, log_density, box
        self._moves: dict[tuple[int, int], Moves] = {}

    def start(self, rng: np.random.Generator) -> State:
        def warm(state: State, rng: np.random.Generator) -> State:
            moves = Moves(state["seen"] if len(state["seen"]) else self._cloud, self._box, rng)
            for _ in range(_WARM_UP_STEPS):
                state = moves.step(state, self._log_density, rng)
            return state | {"seen": np.concatenate([state["seen"], state["position"]])}

        state = self.run.at("warm-up").iterate(
            lambda _: start_at(self._cloud, self._log_density) | {"seen": self._cloud[:0]},
            warm,
            lambda state: len(state["seen"]) == _WARM_UP_ROUNDS * len(self._cloud),
        )
        chosen = rng.choice(len(self._cloud), N_CHAINS, replace=False)
        chains = {name: state[name][chosen] for name in ("position", "log_density")}
        return state | chains | {"history": chains["position"][:, None][:, :0]}

    def advance(self, state: State, rng: np.random.Generator) -> State:
        moves, steps = self._fitted_moves(state), [state["history"]]
        for sweep in range(self.block // SWEEP):
            if self.redraw and sweep % _SWEEPS_A_REDRAW == 0:
                state = self.redraw(state, state["position"], rng)
                state = state | start_at(state["position"], self._log_density)
            *_, state = swept = moves.sweep(state, self._log_density, rng)
            steps += [one["position"][:, None] for one in swept]
        return state | {"history": np.concatenate(steps, axis=1)}

    def _fitted_moves(self, state: State) -> Moves:
        periods = state["history"].shape[1] // _REFIT_EVERY
        # The particles are no good to chains that have drifted away from them.
        at_first = self.block if state.get("restarts") else 0
        known = _REFIT_EVERY * milestone(periods, 1.4) if periods else at_first
        key = int(state.get("restarts", 0)), known
        if key not in self._moves:
            rng, seen = self.run.rng("moves", *key), state["seen"]
            # A short history alone has too few distinct points, and would make the moves worse.
            history = state["history"][:, : known : 1 if key[0] else _THIN]
            cloud = np.vstack([*history, *[seen] * (not key[0])])
            cloud = rng.choice(cloud, min(len(cloud), _MAX_CLOUD), replace=False)
            self._moves = {key: Moves(cloud, self._box, rng)}
        return self._moves[key]
