"""Find the posterior from the prior, for any method.

Particles meet the catalogue in stages, each with about five times the events of the last, and
compressed around what the last one found. The whole catalogue then comes again and again, ever
more finely compressed, for as long as the caller asks.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import INJECTION_GUARD_FAILS
from sirenmdc.inference.samplers.moves import LogDensity
from sirenmdc.inference.samplers.smc import bridge, settle
from sirenmdc.inference.target import FitError, Target

_PARTICLES = 1024
"""Half as many fit their own moves so closely that they lag behind the posterior."""
_FIRST_STAGE, _GROWTH = 150, 5
_EARLY_FINENESS = (0.5, 0.7, 1.5, 3, 6)
_FINENESS: Sequence[float | None] = (1, 4, 16, 64)
_TOLERATED = 1.5
"""The deviation of ln L between two compressions of an early stage."""


class Stage(NamedTuple):
    """Of the whole catalogue."""

    cloud: Array
    likelihood: MonteCarlo
    target: Target


class _Ladder(NamedTuple):
    """The likelihoods that the particles meet, and the way from one to the next."""

    full: MonteCarlo
    prior: Prior
    run: Run

    def target(self, n_events: int, fineness: float | None, around: Array) -> Target:
        """Of some of the events, compressed around a cloud; without a fineness, of `full`."""
        full, prior, run = self
        run.describe(f"{n_events} events")
        if fineness is None:
            return Target(prior, full, n_events, run)
        events = np.sort(run.rng("order").permutation(full.n_events)[:n_events])
        rng = run.rng("compression", n_events, str(fineness))
        likelihood = compress(full, events, prior.points(landmarks(around, rng)), fineness, rng)
        return Target(prior, likelihood, n_events, run)

    def move(self, cloud: Array, old: LogDensity, new: Target, *name: str | float) -> Array:
        here = self.run.at("stage", new.n_events, *map(str, name))
        cloud = bridge(cloud, old, new, self.prior.box, here)
        return settle(cloud, new, self.prior.box, here.at("settle"))

    def approach(self) -> tuple[Array, LogDensity]:
        """From the prior through the early stages.

        Particles seek out a compression's errors, most of all far from where it was made. So a
        stage is repeated more finely, until one made around the particles agrees with it.
        """
        cloud = self.prior.draw(_PARTICLES, self.run.rng("prior"))
        current: LogDensity = self.prior.log_density
        for n_events in _early_sizes(self.full.n_events):
            for index, fineness in enumerate(_EARLY_FINENESS):
                new, some = self.target(n_events, fineness, cloud), cloud[:: _PARTICLES // 128]
                if index and np.std(new(some) - current(some)) < _TOLERATED:
                    break
                cloud, current = self.move(cloud, current, new, "early", fineness), new
        return cloud, current


def explore(full: MonteCarlo, prior: Prior, run: Run, *, compressed: bool) -> Iterator[Stage]:
    """Without compression, the one stage that is given has `full` itself as its likelihood."""
    ladder, (first, *finer) = _Ladder(full, prior, run), _FINENESS if compressed else [None]
    made: list[Target] = []

    def search(_: np.random.Generator) -> State:
        around, previous = ladder.approach()
        made.append(ladder.target(full.n_events, first, around))
        return {"around": around, "cloud": ladder.move(around, previous, made[0])}

    # The compressed likelihood is that of `mc` whatever the method, so one search serves them all.
    found = (run.at("search").shared if compressed else run.at("search").once)(search)
    cloud = found["cloud"]
    current = made.pop() if made else ladder.target(full.n_events, first, found["around"])
    for index, fineness in enumerate([first, *finer]):
        if index and fineness:
            new = ladder.target(full.n_events, fineness, cloud)
            cloud, current = ladder.move(cloud, current, new, "finer", fineness), new
        run.at(index, "check").once(partial(_check, full, prior.points(cloud)))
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
