"""Find the posterior from the prior, for any method.

Particles meet the catalogue in stages, each with about five times the events of the last, and
compressed around what the last one found. The whole catalogue then comes again and again, ever
more finely compressed, for as long as the caller asks.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.compression import compress
from sirenmdc.inference.correction import INJECTION_GUARD_FAILS
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.moves import LogDensity
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.run import Run, State
from sirenmdc.inference.smc import bridge, settle
from sirenmdc.inference.tables import BATCH
from sirenmdc.inference.target import FitError, Target

_PARTICLES = 1024
"""Half as many fit their own moves so closely that they lag behind the posterior."""
_FIRST_STAGE, _GROWTH = 150, 5
_EARLY_FINENESS, _FINAL_FINENESS = 0.5, (1, 4, 16, 64)


class Stage(NamedTuple):
    """Of the whole catalogue."""

    cloud: Array
    likelihood: MonteCarlo
    target: Target


def explore(full: MonteCarlo, prior: Prior, run: Run, *, compressed: bool) -> Iterator[Stage]:
    """Without compression, the one stage that is given has `full` itself as its likelihood."""
    order = run.rng("order").permutation(full.n_events)
    cloud = prior.draw(_PARTICLES, run.rng("prior"))
    previous: LogDensity = prior.log_density
    for index, (n_events, fineness) in enumerate(_sizes(full.n_events)):
        run.describe(f"{n_events} events")
        here, likelihood = run.at("stage", index), full
        if compressed or fineness == _EARLY_FINENESS:
            rng = here.rng("compression")
            points = prior.points(landmarks(cloud, rng))
            likelihood = compress(full, np.sort(order[:n_events]), points, fineness, rng)
        target = Target(prior, likelihood, n_events, run)
        cloud, previous = bridge(cloud, previous, target, prior.box, here), target
        if fineness != _EARLY_FINENESS:
            cloud = settle(cloud, target, prior.box, here.at("settle"))
            here.at("check").once(partial(_check, full, prior.points(cloud)))
            yield Stage(cloud, likelihood, target)
            if not compressed:
                return


def landmarks(cloud: Array, rng: np.random.Generator) -> Array:
    """The particles to compress around. Without the outermost, the tails would be rough."""
    ends = np.unique([cloud.argmin(axis=0), cloud.argmax(axis=0)])
    return cloud[np.append(ends, rng.choice(len(cloud), max(BATCH - len(ends), 16), replace=False))]


def _sizes(n_events: int) -> list[tuple[int, float]]:
    """How many events each stage sees, and how finely."""
    n_early = max(1, round(np.log(n_events / _FIRST_STAGE) / np.log(_GROWTH)))
    early = np.geomspace(min(_FIRST_STAGE, n_events), n_events, n_early + 1)[:-1]
    return [(round(n), _EARLY_FINENESS) for n in early] + [(n_events, f) for f in _FINAL_FINENESS]


def _check(full: MonteCarlo, points: Array, rng: np.random.Generator) -> State:
    """Fail before the long work if the compression's floor has hidden what must fail later."""
    impossible: Array = np.isneginf(full.event_terms(rng.choice(points, BATCH, replace=False)))
    if impossible.any(axis=1).all():
        raise FitError(
            f"event {impossible.sum(axis=0).argmax()} is impossible in every population that fits "
            "the rest; widen the priors, or remove it"
        )
    if not full.selection(rng.choice(points, 2 * BATCH, replace=False)).passes_guards.any():
        raise FitError(INJECTION_GUARD_FAILS)
    return {}
