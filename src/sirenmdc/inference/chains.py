"""Markov chains whose convergence can be measured.

The moves are refitted to the chains' history ever more rarely, so the adaptation dies away.
"""

import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from sirenmdc.arrays import Array
from sirenmdc.inference.moves import LogDensity, Moves, State
from sirenmdc.inference.tables import BATCH
from sirenmdc.inference.transport import Box

MAX_R_HAT = 1.01
_WARM_UP_ROUNDS, _WARM_UP_STEPS = 3, 4
_MAX_STEPS = 64_000
_MAX_CLOUD = 12_000


def run_chains(
    cloud: Array, log_density: LogDensity, box: Box, size: int, rng: np.random.Generator
) -> Array:
    """(chain, step, dimension), run on from the cloud until they agree and hold `size` effective
    draws, or until `_MAX_STEPS`. The caller checks which.
    """
    state, moves, seen = State(cloud, log_density(cloud)), Moves(cloud, box, rng), []
    for _ in range(_WARM_UP_ROUNDS):
        for _ in range(_WARM_UP_STEPS):
            state = moves.step(state, log_density)
        seen.append(state.position)
        moves = Moves(np.concatenate(seen), box, rng)

    chosen = rng.choice(len(cloud), BATCH, replace=False)
    state, length = State(*(field[chosen] for field in state)), 500
    steps: list[Array] = []
    while True:
        while len(steps) < length:
            state = moves.step(state, log_density)
            steps.append(state.position)
        chains = np.stack(steps, axis=1)
        done = effective_size(chains).min() >= size and r_hat(chains).max() < MAX_R_HAT
        if done or length >= _MAX_STEPS:
            return chains
        length = int(1.4 * length)
        history = chains.reshape(-1, cloud.shape[1])
        moves = Moves(rng.choice(history, _MAX_CLOUD, replace=False), box, rng)


def effective_size(chains: Array) -> Array:
    return np.clip(effective_sample_size(chains), 1, chains.shape[0] * chains.shape[1])


def r_hat(chains: Array) -> Array:
    return split_gelman_rubin(chains)
