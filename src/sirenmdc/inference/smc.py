"""Sequential Monte Carlo: carry a cloud of particles from one density to another."""

from functools import partial

import numpy as np
from scipy.optimize import bisect

from sirenmdc.arrays import Array
from sirenmdc.inference.moves import LogDensity, Moves, State
from sirenmdc.inference.target import FitError
from sirenmdc.inference.transport import Box
from sirenmdc.inference.weights import efficiency, resample

_KEPT = 0.5
"""The share of the effective sample size that each step of the temperature keeps."""
_MAX_MOVES = 40
_MEMORY = 0.45


def bridge(
    cloud: Array, old: LogDensity, new: LogDensity, box: Box, rng: np.random.Generator
) -> Array:
    """Temper draws of `old` through old^(1 - beta) new^beta, into draws of `new`."""
    beta = 0.0
    while beta < 1:
        before, after = old(cloud), new(cloud)
        alive = np.isfinite(after)
        if not alive.any():
            raise FitError("the likelihood is zero wherever the prior was tried; widen the priors")
        step = _next_step((after - before)[alive], 1 - beta)
        beta = 1.0 if step == 1 - beta else beta + step
        picked = resample(step * (after - before), len(cloud), rng)
        state = State(cloud[picked], ((1 - beta) * before + beta * after)[picked])
        # After a loss of nearly all the particles, the survivors no longer span the space.
        shape = state.position if alive.mean() > 0.2 else cloud
        cloud = _mix(state, Moves(shape, box, rng), partial(_between, old, new, beta))
    return cloud


def _between(old: LogDensity, new: LogDensity, beta: float, position: Array) -> Array:
    return new(position) if beta == 1 else (1 - beta) * old(position) + beta * new(position)


def _next_step(log_ratio: Array, remaining: float) -> float:
    if efficiency(remaining * log_ratio) >= _KEPT:
        return remaining
    log_step = bisect(
        lambda x: efficiency(np.exp(x) * log_ratio) - _KEPT, -60, np.log(remaining), xtol=0.01
    )
    return min(float(np.exp(log_step)), remaining)


def _mix(state: State, moves: Moves, log_density: LogDensity) -> Array:
    """Move until every coordinate has half forgotten where it began."""
    start = state.position
    for _ in range(_MAX_MOVES):
        state = moves.step(state, log_density)
        travelled = np.mean((state.position - start) ** 2, axis=0)
        if np.all(travelled > 2 * (1 - _MEMORY) * state.position.var(axis=0)):
            break
    return state.position
