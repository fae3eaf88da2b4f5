"""emcee (Foreman-Mackey et al. 2013).

Its walkers start among the particles, and move in the particles' straightened space.
"""

from math import ceil

import emcee
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.samplers.markov import Markov
from sirenmdc.inference.samplers.moves import LogDensity
from sirenmdc.inference.samplers.transport import Box, Transport

_WALKERS_AT_ONCE, _THIN = 16, 10
_BURN_IN_BLOCKS = 5


class Ensemble(Markov):
    block, min_steps, max_steps = 10, 100, 20_000

    def __init__(self, cloud: Array, log_density: LogDensity, box: Box, run: Run) -> None:
        super().__init__(run)
        self._cloud, self._log_density, self._transport = cloud, log_density, Transport(cloud, box)

    def start(self, rng: np.random.Generator) -> State:
        # emcee moves half at a time, and each half must span the space.
        half = _WALKERS_AT_ONCE * ceil(self._cloud.shape[1] / _WALKERS_AT_ONCE)
        position = rng.choice(np.unique(self._cloud, axis=0), 2 * half, replace=False)
        first = {"walkers": self._transport.whiten(position)[0], "history": position[:, None]}
        state = self.run.at("burn-in").iterate(
            lambda _: first,
            self.advance,
            lambda state: state["history"].shape[1] > _BURN_IN_BLOCKS * self.block,
        )
        return state | {"history": state["history"][:, :0]}

    def advance(self, state: State, rng: np.random.Generator) -> State:
        moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
        count, size = state["walkers"].shape
        sampler = emcee.EnsembleSampler(count, size, self._in_white, moves=moves, vectorize=True)
        stream = np.random.RandomState(rng.integers(2**32)).get_state()
        sampler.run_mcmc(
            emcee.State(state["walkers"], random_state=stream), self.block, thin_by=_THIN
        )
        white = sampler.get_chain().swapaxes(0, 1)
        steps = self._transport.restore(white.reshape(-1, size))[0].reshape(white.shape)
        return state | {"walkers": white[:, -1], "history": np.hstack([state["history"], steps])}

    def _in_white(self, white: Array) -> Array:
        position, log_jacobian = self._transport.restore(white)
        return self._log_density(position) - log_jacobian
