"""Metropolis moves for many chains at once, shaped by a cloud of earlier points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.transport import Transport

LogDensity = Callable[[Array], Array]
_DEGREES = 8.0
_ACCEPTANCE = 0.3


class State(NamedTuple):
    position: Array  # (chain, dimension)
    log_density: Array


class Moves:
    """Proposals are Crank-Nicolson steps under a Student-t in the cloud's whitened coordinates,
    as in pocoMC, and differences between points of the cloud, which can cross between modes.
    """

    def __init__(self, cloud: Array, rng: np.random.Generator, stride: float = 0.7) -> None:
        self._cloud, self._transport, self._rng = cloud, Transport(cloud), rng
        self.stride = stride
        """From 0, which stays put, to 1, which proposes independent points."""

    def step(self, state: State, log_density: LogDensity, *, tune: bool = False) -> State:
        rng, (n_chains, dimension) = self._rng, state.position.shape
        white = self._transport.whiten(state.position)
        radius = _DEGREES + np.sum(white**2, axis=1)
        spread = self.stride * np.sqrt(radius / rng.chisquare(_DEGREES + dimension, n_chains))
        moved = np.sqrt(1 - self.stride**2) * white + spread[:, None] * rng.normal(size=white.shape)
        proposal = self._transport.restore(moved)
        bias = (_DEGREES + dimension) / 2 * np.log((_DEGREES + np.sum(moved**2, axis=1)) / radius)

        jumps = rng.random(n_chains) < 0.15
        first, second = self._cloud[rng.integers(len(self._cloud), size=(2, jumps.sum()))]
        reach = rng.choice([0.1, 0.3, 0.3, 1.0], (jumps.sum(), 1))
        proposal[jumps], bias[jumps] = state.position[jumps] + reach * (first - second), 0

        proposed = log_density(proposal)
        accept = proposed + bias + rng.exponential(size=n_chains) > state.log_density
        if tune:
            self.stride = min(self.stride * np.exp(accept[~jumps].mean() - _ACCEPTANCE), 1.0)
        position = np.where(accept[:, None], proposal, state.position)
        return State(position, np.where(accept, proposed, state.log_density))
