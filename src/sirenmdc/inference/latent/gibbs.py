"""A Gibbs sampler of the joint posterior, Eq. 11 of the study.

With one latent value x_i for each event, the hyperparameters can hardly move unless all the x_i
move with them. So each event carries a set of K candidates from its mixture, and the chains sample

    prior(hyperparameters) f(N_exp) prod_i chance(set_i) mean_k[rate(x_ik) / prior_i(x_ik)].

One candidate of each set, picked in proportion to its term, is the event's latent value. It and the
hyperparameters then follow Eq. 11 exactly, whatever K is (Andrieu and Roberts 2009), and K only
sets how freely the chains move. They take two steps in turn:

1. The hyperparameters move at fixed sets, by the samplers and the sums that `mc` uses.
2. Each event is offered a fresh set, and takes it with the chance min(1, new sum / old sum).

No step needs a gradient in x_i, so the mass function keeps its sharp edges, and an event moves
between the modes of its posterior as easily as within one.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Sampler
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.choosing import sampler_among
from sirenmdc.inference.kernels.cpu import CpuKernel
from sirenmdc.inference.latent.candidates import Candidates, Source, past_the_samples
from sirenmdc.inference.latent.catalogue import mixtures_of
from sirenmdc.inference.latent.counts import AllInjections, CompressedInjections, CorrectedCount
from sirenmdc.inference.latent.score_test import ScoreTest, passed
from sirenmdc.inference.likelihood.compression import Compressed, shifts_of, tables_of
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Blocks
from sirenmdc.inference.likelihood.tables import BATCH, build_tables
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.reweighting import Oversampling, Proposal
from sirenmdc.inference.samplers import adaptive
from sirenmdc.inference.target import Target

_POOL, _EVENTS_AT_ONCE = 1024, 1024
"""The score test integrates over so many draws from each mixture."""
_CANDIDATES_AN_EVENT, _FEWEST_CANDIDATES = 16, 24_000
_SMALLEST_SET, _LARGEST_SET = 4, 4096
_FLOOR = 1e-6
"""As a share of an event's typical integral. It gives a density to a set whose terms are zero."""


@dataclass(frozen=True)
class GivenSets(Target):
    """The target at fixed sets. Row r of the positions is of chain r, modulo their number."""

    def log_likelihood(self, position: Array) -> Array:
        """Rows outside the prior are evaluated too, so that the others keep their chains."""
        box = self.prior.box
        values = super().log_likelihood(np.clip(position, *box))
        return np.where(box.holds(position), values, -np.inf)


class Sets:
    """The candidates that the chains hold, and the step that redraws them."""

    def __init__(
        self, candidates: Candidates, sums: Estimator, floor: Array, rng: np.random.Generator
    ) -> None:
        """`sums` gives the injections and the tables, and `floor` is as `Estimator.floor`."""
        self._candidates, self._blocks = candidates, candidates.pick(rng)
        self._held, self._offered = (candidates.nodes(self._blocks) for _ in range(2))
        self._kernels = CpuKernel(self._held), CpuKernel(self._offered)
        self.likelihood = sums.on_the_cpu()
        self.likelihood.events, self.likelihood.floor = Blocks.whole(self._held), floor

    def redraw(self, state: State, points: Array, rng: np.random.Generator) -> State:
        """Offer every event of every chain a fresh set, at the chains' hyperparameters."""
        blocks: Array = state.get("blocks", self._blocks)
        if not np.array_equal(blocks, self._blocks):
            self._candidates.nodes(blocks, self._held)  # The fit has been resumed.
        offers = self._candidates.pick(rng)
        self._candidates.nodes(offers, self._offered)
        likelihood, count = self.likelihood, len(points)
        tables = build_tables(points, likelihood.grid)
        floor = likelihood.floor * likelihood.found(tables, count)
        old, new = (kernel.events(tables, count).integral + floor for kernel in self._kernels)
        is_accepted = rng.random(old.shape) * old < new
        self._candidates.adopt(self._held, self._offered, is_accepted)
        self._blocks = np.where(is_accepted, offers, blocks)
        return state | {"blocks": self._blocks}


class Gibbs:
    """What the chains need: the mixtures, which have passed their test, and the count."""

    def __init__(self, attempt: Attempt, run: Run, *, compressed: bool) -> None:
        exact, rough, draws, _, level = attempt
        full = exact.likelihood
        thinned = rough.likelihood.on_grid(past_the_samples(rough.likelihood.grid, full.grid))
        attempt = attempt._replace(compressed=replace(rough, likelihood=thinned))
        # The events and the count read the same tables, so that the tables' errors cancel.
        all_injections = replace(exact, likelihood=full.on_grid(thinned.grid))
        self._attempt = attempt._replace(exact=all_injections)
        assert isinstance(thinned, Compressed)
        shifts = shifts_of(tables_of(exact.prior.points(draws[:BATCH]), thinned.grid))
        frames, mixtures = mixtures_of(full, shifts, level, run.at("mixtures"))
        self._source = Source.of(frames, mixtures, shifts, thinned.grid, run.rng("sequence"))
        run.describe("the score test")
        self._found = run.at("score").once(partial(_test_and_size, attempt, self._source))
        self._diagnostics = passed(self._found, mixtures)
        self._count = None
        if compressed and thinned.injections.size < full.injections.size:
            self._count = CorrectedCount(self._attempt, thinned.thinned_injections, run.at("plane"))

    def proposal(self, name: Sampler, run: Run, *, is_patient: bool) -> Proposal:
        """Chains whose hyperparameters move by the named sampler, and their draws' weights."""
        (exact, rough, draws, *_), count, found = self._attempt, self._count, self._found
        prior, n_events = exact.prior, exact.likelihood.n_events
        n_chains = BATCH if name == Sampler.HMC else adaptive.N_CHAINS
        candidates = Candidates(self._source, found["counts"], n_chains)
        sums = rough.likelihood if count else exact.likelihood
        sets = Sets(candidates, sums, found["floor"], run.rng("sets"))
        correction = count.in_log_likelihood() if count else None

        def redraw(state: State, position: Array, rng: np.random.Generator) -> State:
            return sets.redraw(state, prior.points(position), rng)

        def approximate(position: Array) -> Array:
            seen = prior.log_marginal(sums.selection(prior.points(position)), n_events)
            return seen + correction(position)[0] if correction else seen

        given = GivenSets(prior, sets.likelihood, run, correction), redraw
        sample = sampler_among(draws, name, rough, run, is_patient=is_patient, given_latents=given)
        diagnostics = self._diagnostics.copy()
        if name != Sampler.HMC:
            diagnostics["divergent_fraction"] = 0.0  # These chains follow no trajectories.
        diagnostics["compressed_nodes"] = int(found["counts"].sum()) + sums.injections.size
        oversampling = Oversampling(1.2, 2.5 if name == Sampler.HMC else 3.5)
        everything = AllInjections(exact, approximate)
        if not count:
            return Proposal(sample, oversampling, everything, None, diagnostics)
        stand_in = CompressedInjections(count, everything)
        return Proposal(sample, oversampling, stand_in, everything, diagnostics)


def _test_and_size(attempt: Attempt, source: Source, rng: np.random.Generator) -> State:
    """The score test's shifts; and each event's floor and number of candidates, from its draws."""
    test, thinned = ScoreTest(attempt, rng), attempt.compressed.likelihood
    points, pool = attempt.exact.prior.points(test.positions), _POOL * 2**attempt.level
    tables, parts = tables_of(points, thinned.grid), []
    for first in range(0, thinned.n_events, _EVENTS_AT_ONCE):
        some = source.take(slice(first, first + _EVENTS_AT_ONCE))
        candidates = Candidates(some, np.full(len(some.components.mean), pool), 1)
        *shares, totals = CpuKernel(candidates.nodes(candidates.pick(rng))).shares(tables)
        squares = [pool * np.sum(share.reshape(-1, pool) ** 2, axis=1) for share in shares]
        parts.append(np.vstack([*squares, totals / pool]))
    whole = np.hstack(parts)
    unevenness, variance, means = whole[0], whole[1], whole[2:]

    counts = set_sizes(variance, unevenness, 2**attempt.level)
    per_found = means / thinned.on_the_cpu().found(tables, len(points))
    floor = _FLOOR * (np.median(per_found, axis=0) + 0.01 * per_found.mean(axis=0)) + 1e-200
    # Each integral is a share of the count, which the samples' own sums take with the full tables.
    count = thinned.on_grid(attempt.exact.likelihood.grid).selection(points).n_expected
    totals = np.log(per_found + floor).sum(axis=1) + thinned.n_events * np.log(count)
    return test.shifts(totals, rng) | {"counts": counts, "floor": counts * floor}


def set_sizes(variance: Array, unevenness: Array, fineness: float) -> Array:
    """How many candidates each event gets, as a power of two.

    `variance` is that of one candidate's share of its event's integral, over the posterior. It is
    what holds the hyperparameters back, and its sum is least if the sizes go as its root.
    `unevenness` is the number of candidates for each effective one, which limits the acceptance.
    """
    budget = fineness * max(_CANDIDATES_AN_EVENT * len(variance), _FEWEST_CANDIDATES)
    root = np.sqrt(variance) + 1e-12
    wanted = np.maximum(budget * root / root.sum(), 2 * unevenness)
    return 2 ** np.round(np.log2(np.clip(wanted, _SMALLEST_SET, _LARGEST_SET))).astype(int)
