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
_EARLY_FINENESS, _FINENESS = 0.5, (1, 4, 16, 64)


class Stage(NamedTuple):
    """Of the whole catalogue."""

    cloud: Array
    likelihood: MonteCarlo
    target: Target


def explore(full: MonteCarlo, prior: Prior, run: Run, *, compressed: bool) -> Iterator[Stage]:
    """Without compression, the one stage that is given has `full` itself as its likelihood."""
    order, early = run.rng("order").permutation(full.n_events), _early_sizes(full.n_events)
    current: Target | None = None

    def target(n_events: int, fineness: float, around: Array) -> Target:
        run.describe(f"{n_events} events")
        if not compressed and fineness != _EARLY_FINENESS:
            return Target(prior, full, n_events, run)
        rng = run.rng("compression", n_events, str(fineness))
        points = prior.points(landmarks(around, rng))
        likelihood = compress(full, np.sort(order[:n_events]), points, fineness, rng)
        return Target(prior, likelihood, n_events, run)

    def advance(cloud: Array, old: LogDensity, new: Target, fineness: float) -> Array:
        here = run.at("stage", new.n_events, str(fineness))
        cloud = bridge(cloud, old, new, prior.box, here)
        is_early = fineness == _EARLY_FINENESS
        return cloud if is_early else settle(cloud, new, prior.box, here.at("settle"))

    def search(rng: np.random.Generator) -> State:
        nonlocal current
        cloud = prior.draw(_PARTICLES, rng)
        for n_events, fineness in [*((n, _EARLY_FINENESS) for n in early), (full.n_events, 1)]:
            previous, around = current or prior.log_density, cloud
            current = target(n_events, fineness, around)
            cloud = advance(cloud, previous, current, fineness)
        return {"around": around, "cloud": cloud}

    # The compressed likelihood is that of `mc` whatever the method, so one search serves them all.
    found = (run.at("search").shared if compressed else run.at("search").once)(search)
    cloud, current = found["cloud"], current or target(full.n_events, 1, found["around"])
    for fineness in _FINENESS if compressed else _FINENESS[:1]:
        if fineness > 1:
            previous, current = current, target(full.n_events, fineness, cloud)
            cloud = advance(cloud, previous, current, fineness)
        run.at(fineness, "check").once(partial(_check, full, prior.points(cloud)))
        assert isinstance(current.likelihood, MonteCarlo)
        yield Stage(cloud, current.likelihood, current)


def landmarks(cloud: Array, rng: np.random.Generator) -> Array:
    """The particles to compress around. Without the outermost, the tails would be rough."""
    ends = np.unique([cloud.argmin(axis=0), cloud.argmax(axis=0)])
    return cloud[np.append(ends, rng.choice(len(cloud), max(BATCH - len(ends), 16), replace=False))]


def _early_sizes(n_events: int) -> list[int]:
    """How many events each stage sees, before the whole catalogue."""
    count = max(1, round(np.log(n_events / _FIRST_STAGE) / np.log(_GROWTH)))
    return list(map(round, np.geomspace(min(_FIRST_STAGE, n_events), n_events, count + 1)[:-1]))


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
