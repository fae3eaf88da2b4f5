"""Metropolis moves for many chains at once, shaped by a cloud of earlier points."""

from collections.abc import Callable

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.samplers.mixture import DEGREES, Mixture
from sirenmdc.inference.samplers.transport import Box

LogDensity = Callable[[Array], Array]
_STRIDES = np.array([1, 1, 1, 1, 0.7, 0.3])
"""1 proposes an independent point; the short ones get a chain out of a corner."""
_JUMPS = 0.1
SWEEP = 4


def start_at(position: Array, log_density: LogDensity) -> State:
    """The state of one chain for each row."""
    return {"position": position, "log_density": log_density(position)}


class Moves:
    """Two kinds of proposal, both shaped by a cloud of earlier points.

    Most are Crank-Nicolson steps under a Student-t, as in pocoMC (Karamanis et al. 2022), here one
    of a mixture. The rest are differences between points of the cloud (ter Braak 2006), which can
    cross between modes.
    """

    def __init__(self, cloud: Array, box: Box, rng: np.random.Generator) -> None:
        self._cloud, self._mixture = cloud, Mixture(cloud, box, rng)

    def step(self, state: State, log_density: LogDensity, rng: np.random.Generator) -> State:
        strides = rng.choice(_STRIDES, (1, len(state["position"])))
        return self._steps(state, log_density, rng, strides)[0]

    def sweep(self, state: State, log_density: LogDensity, rng: np.random.Generator) -> list[State]:
        """For a few chains: a step that starts from where each is, and then some that do not."""
        strides = np.ones((SWEEP, len(state["position"])))
        strides[0] = rng.choice(_STRIDES[_STRIDES < 1], strides.shape[1])
        return self._steps(state, log_density, rng, strides)

    def _steps(
        self, state: State, log_density: LogDensity, rng: np.random.Generator, strides: Array
    ) -> list[State]:
        """All but the first row of strides must be 1, so that all can be evaluated at once."""
        position, (n_steps, n_chains) = state["position"], strides.shape
        proposal = self._crank_nicolson(np.tile(position, (n_steps, 1)), strides.ravel(), rng)
        jumps = rng.random(n_chains) < _JUMPS * n_steps
        first, second = self._cloud[rng.integers(len(self._cloud), size=(2, jumps.sum()))]
        reach = rng.choice([0.03, 0.1, 0.3, 1.0], (jumps.sum(), 1))
        proposal[:n_chains][jumps] = position[jumps] + reach * (first - second)

        densities = log_density(proposal).reshape(strides.shape)
        offered, *offers = self._mixture.log_density(np.vstack([position, proposal])).reshape(
            -1, n_chains
        )
        states: list[State] = []
        for new, density, offer in zip(np.split(proposal, n_steps), densities, offers, strict=True):
            bias = np.where(jumps & (not states), 0, offered - offer)
            accept = density + bias + rng.exponential(size=n_chains) > state["log_density"]
            offered = np.where(accept, offer, offered)
            state = state | {
                "position": np.where(accept[:, None], new, state["position"]),
                "log_density": np.where(accept, density, state["log_density"]),
            }
            states.append(state)
        return states

    def _crank_nicolson(self, position: Array, stride: Array, rng: np.random.Generator) -> Array:
        (n_chains, dimension), mixture = position.shape, self._mixture
        local, log_parts = mixture.components(mixture.transport.whiten(position)[0])
        # A full stride forgets the start: its component, and its distance from the centre.
        remembers = stride < 1
        odds = np.where(remembers, log_parts, mixture.log_shares)
        owner = np.argmax(odds + rng.gumbel(size=odds.shape), axis=0)
        start = local[owner, np.arange(n_chains)]
        radius = DEGREES + remembers * np.sum(start**2, axis=1)
        spread = stride * np.sqrt(radius / rng.chisquare(DEGREES + remembers * dimension))
        end = np.sqrt(1 - stride**2) * start.T + spread * rng.normal(size=start.T.shape)
        return mixture.place(owner, end.T)
