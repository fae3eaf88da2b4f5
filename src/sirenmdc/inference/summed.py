"""The methods that sum over each event's samples, `mc` and `kde`: what they give the sampler."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.choosing import by_best_sampler, sampler_among
from sirenmdc.inference.correction import Bridge, CorrectedSums
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.evidence import log_evidence
from sirenmdc.inference.guards import EventGuard, check_early
from sirenmdc.inference.likelihood.compression import Compressed, compress, for_long_chains
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.method import Attempt, Outcome
from sirenmdc.inference.pilot import MAX_SMALL_MODEL, landmarks
from sirenmdc.inference.reweighting import (
    INEFFICIENT,
    FullSums,
    Oversampling,
    Proposal,
    is_efficient,
    reweight,
)
from sirenmdc.inference.samplers import Chains, Sample
from sirenmdc.inference.target import Target, TooRoughError

_CHEAP_TO_REWEIGHT, _AFFORDABLE = 3e6, 2e7
"""Numbers of samples and injections. Past the first a correction is tried before every draw is
reweighted, and past the second a finer compression is tried too."""
_REFINEMENTS_FIRST = 2
_BRIDGE_FINENESS, _BRIDGE_LANDMARKS = 12, 24
_TRIAL_DRAWS = 64


@dataclass(frozen=True)
class Summed:
    """Sample the compressed sums, and then correct or reweight the draws to the estimator's own."""

    estimator: type[Estimator]

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        target, corrected = attempt.exact, None
        if settings.compress:
            target, corrected = _stand_ins(attempt, run)
        if not corrected:
            _try_reweighting(partial(_full_weights, attempt.exact, target), attempt.draws, run)

        sampled_by = partial(_outcome, attempt, target, corrected, settings, run)
        if settings.sampler != Sampler.AUTO:
            return sampled_by(Sampler(settings.sampler), True)
        return by_best_sampler(attempt, sampled_by)


def _outcome(
    attempt: Attempt, target: Target, corrected: CorrectedSums | Bridge | None,
    settings: FitSettings, run: Run, sampler: Sampler, is_patient: bool,
) -> Outcome:  # fmt: skip
    """Sample the target, which has the correction if there is one, and go on to the posterior."""
    exact, draws = attempt.exact, attempt.draws
    run, full, is_small_model = run.at(sampler), exact.likelihood, draws.shape[1] <= MAX_SMALL_MODEL
    sample = sampler_among(draws, sampler, target, run, is_patient=is_patient)
    # Until it is corrected or refined, the target is the same for `mc` and for `kde`.
    is_common = settings.compress and not corrected and attempt.level == 0
    if is_common:
        sample = partial(_shared_chains, sample, run)

    sums = FullSums(exact, target.log_likelihood)
    nodes = Diagnostics(compressed_nodes=target.likelihood.size)
    # A veto on any event's samples needs all of them, at every draw.
    if corrected and not settings.event_guard:
        fallback = sums if _may_reweight(attempt) else None
        # Hamiltonian draws are nearly independent, so fewer of them need be kept.
        oversampling = Oversampling(1.25, 2 if sampler == Sampler.HMC else 3.5)
        proposal = Proposal(sample, oversampling, corrected, fallback, nodes)
    else:
        proposal = Proposal(sample, Oversampling(1.5, 2.5), sums, None, nodes)
    guard = EventGuard(full.min_samples_per_event, settings.event_guard)
    points, diagnostics, chains, weighted_by = reweight(
        proposal, exact, settings.effective_samples, guard, run.at("draws")
    )

    if is_small_model and "log_evidence" not in diagnostics:
        run.describe("the evidence")
        step, work = run.at("evidence", chains.shape[1]), partial(log_evidence, chains, target)
        found = step.shared(work) if is_common else step.once(work)
        diagnostics["log_evidence"] = found["log_evidence"]
        diagnostics["log_evidence_error"] = found["log_evidence_error"]
    if "log_evidence" in diagnostics:
        # So far it is the target's. The mean weight is the ratio of the exact one to that.
        diagnostics["log_evidence"] = diagnostics["log_evidence"] + diagnostics["log_mean_weight"]
    of_events = weighted_by if isinstance(weighted_by, CorrectedSums | Bridge) else exact
    return Outcome(points, diagnostics, sampler, of_events.event_terms)


def _shared_chains(sample: Sample, run: Run, size: int) -> Chains:
    """The sampler's chains, or the very same from another fit that has already run them."""

    def work(_: np.random.Generator) -> State:
        draws, diagnostics = sample(size)
        return {"draws": draws, **diagnostics}

    found = dict(run.at("chains", size).shared(work))
    return Chains(found.pop("draws"), cast(Diagnostics, found))


def _stand_ins(attempt: Attempt, run: Run) -> tuple[Target, CorrectedSums | Bridge | None]:
    """Return what the chains follow; and what weighs their draws, unless the full sums do."""
    exact, compressed, draws, _, level = attempt
    full, prior = exact.likelihood, exact.prior
    assert isinstance(compressed.likelihood, Compressed)
    coarse = replace(compressed, likelihood=for_long_chains(compressed.likelihood, level))
    if full.size <= _CHEAP_TO_REWEIGHT:
        return coarse, None
    if not prior.smoothness:
        corrected = CorrectedSums(exact, compressed, draws, run.at("correction"))
        return corrected.target, corrected

    def fine_sums(refinements: int) -> CorrectedSums:
        here = run.at("fine", refinements)
        rng, fineness = here.rng("compression"), _BRIDGE_FINENESS * 3 ** (level + refinements)
        around = prior.points(landmarks(draws, prior.box, rng, _BRIDGE_LANDMARKS))
        fine = compress(full, around, fineness, rng)
        # Between fewer slices, the features of an evolving spectrum would be blurred.
        fine = fine.on_grid(fine.grid._replace(mass_knots=full.grid.mass_knots))
        return CorrectedSums(exact, replace(exact, likelihood=fine), draws, here)

    bridge = Bridge(fine_sums, coarse, draws, run.at("bridge"))
    _try_reweighting(bridge.log_ratio, draws, run)
    return bridge.target, bridge


def _full_weights(exact: Target, followed: Target, position: Array) -> Array:
    """Return the log weights of draws of `followed`. A guard that is sure to fail does so now."""
    sums = exact.evaluate(position)
    check_early(sums.at_unit_rate, exact.likelihood)
    return sums.log_likelihood - followed.log_likelihood(position)


def _try_reweighting(log_weight: Callable[[Array], Array], draws: Array, run: Run) -> None:
    """Give up a compression before it is sampled, if some of the pilot's draws reweight badly."""

    def weigh(rng: np.random.Generator) -> State:
        return {"log_weight": log_weight(rng.choice(draws, _TRIAL_DRAWS, replace=False))}

    if not is_efficient(run.at("trial").once(weigh)["log_weight"]):
        raise TooRoughError(INEFFICIENT)


def _may_reweight(attempt: Attempt) -> bool:
    """Whether to put every draw through the full sums if the correction fails its check."""
    return attempt.exact.likelihood.size < _AFFORDABLE or attempt.level >= _REFINEMENTS_FIRST
