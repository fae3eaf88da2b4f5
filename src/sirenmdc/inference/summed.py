"""The methods that sum over each event's samples, `mc` and `kde`: what they give the sampler."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.choosing import by_best_sampler, sampler_among
from sirenmdc.inference.correction import MAX_RMS, N_CHECKED, CorrectedSums
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.evidence import log_evidence
from sirenmdc.inference.guards import EventGuard, check_early
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.method import Attempt, Outcome
from sirenmdc.inference.pilot import MAX_SMALL_MODEL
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
_REWEIGHTABLE_RMS = 0.5
"""In ln L. Weights with this scatter are 78% efficient."""
_TRIAL_DRAWS = 64


@dataclass(frozen=True)
class Summed:
    """Sample the compressed sums, and then correct or reweight the draws to the estimator's own."""

    estimator: type[Estimator]

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        exact, compressed, draws, *_ = attempt
        corrected = None
        if settings.compress and exact.likelihood.size > _CHEAP_TO_REWEIGHT:
            corrected = CorrectedSums(exact, compressed, draws, run.at("correction"))
            target = corrected.target
            if exact.prior.smoothness and exact.likelihood.size >= _AFFORDABLE:
                limit = _REWEIGHTABLE_RMS if _may_reweight(attempt) else MAX_RMS
                _try_correction(corrected, draws, limit, run.at("trial"))
        else:
            target = compressed if settings.compress else exact
            _try_reweighting(FullSums(exact, target.log_likelihood), draws, run.at("trial"))

        sampled_by = partial(_outcome, attempt, target, corrected, settings, run)
        if settings.sampler != Sampler.AUTO:
            return sampled_by(Sampler(settings.sampler), True)
        return by_best_sampler(attempt, sampled_by)


def _outcome(
    attempt: Attempt, target: Target, corrected: CorrectedSums | None, settings: FitSettings,
    run: Run, sampler: Sampler, is_patient: bool,
) -> Outcome:  # fmt: skip
    """Sample the target, which has the correction if there is one, and go on to the posterior."""
    exact, draws = attempt.exact, attempt.draws
    run, full, is_small_model = run.at(sampler), exact.likelihood, draws.shape[1] <= MAX_SMALL_MODEL
    sample = sampler_among(draws, sampler, target, run, is_patient=is_patient)
    # Until it is corrected or refined, the target is the same for `mc` and for `kde`.
    is_common = target is attempt.compressed and attempt.level == 0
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
    of_events = weighted_by if isinstance(weighted_by, CorrectedSums) else exact
    return Outcome(points, diagnostics, sampler, of_events.event_terms)


def _shared_chains(sample: Sample, run: Run, size: int) -> Chains:
    """The sampler's chains, or the very same from another fit that has already run them."""

    def work(_: np.random.Generator) -> State:
        draws, diagnostics = sample(size)
        return {"draws": draws, **diagnostics}

    found = dict(run.at("chains", size).shared(work))
    return Chains(found.pop("draws"), cast(Diagnostics, found))


def _try_reweighting(sums: FullSums, draws: Array, run: Run) -> None:
    """Give up a compression before it is sampled, if some of the pilot's draws reweight badly."""

    def weigh(rng: np.random.Generator) -> dict[str, Array]:
        position = rng.choice(draws, _TRIAL_DRAWS, replace=False)
        exact = sums.exact.evaluate(position)
        check_early(exact.at_unit_rate, sums.exact.likelihood)
        return {"log_weight": exact.log_likelihood - sums.approximate(position)}

    if not is_efficient(run.once(weigh)["log_weight"]):
        raise TooRoughError(INEFFICIENT)


def _try_correction(corrected: CorrectedSums, draws: Array, limit: float, run: Run) -> None:
    """Give up a compression before a flexible model's long chains, if a plane cannot mend it."""
    fresh = run.rng("draws").choice(draws, N_CHECKED, replace=False)
    if not corrected.check(fresh, run) <= limit:
        raise TooRoughError(INEFFICIENT)


def _may_reweight(attempt: Attempt) -> bool:
    """Whether to put every draw through the full sums if the correction fails its check.

    A flexible model's chains are ten times as long, so a finer compression costs it that much more.
    """
    affordable = _AFFORDABLE * (10 if attempt.exact.prior.smoothness else 1)
    return attempt.exact.likelihood.size < affordable or attempt.level >= _REFINEMENTS_FIRST
