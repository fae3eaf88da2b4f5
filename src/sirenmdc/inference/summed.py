"""The methods that sum over each event's samples, `mc` and `kde`: what they give the sampler."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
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
from sirenmdc.inference.samplers import Sample
from sirenmdc.inference.samplers.markov import NotConvergedError
from sirenmdc.inference.samplers.shear import Sheared
from sirenmdc.inference.target import Target, TooRoughError
from sirenmdc.inference.whitening import Whitened

_CHEAP_TO_REWEIGHT, _AFFORDABLE = 3e6, 2e7
"""Numbers of samples and injections. Past the first a correction is tried before every draw is
reweighted, and past the second a finer compression is tried too."""
_REFINEMENTS_FIRST = 2
_TRIAL_DRAWS = 64
_PATIENCE_WITH_HMC = 400
"""In steps. A small model whose chains need more is better served by `smc`."""


@dataclass(frozen=True)
class Summed:
    """Sample the compressed sums, and then correct or reweight the draws to the estimator's own."""

    estimator: type[Estimator]

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        exact, compressed, draws, suits_hmc, _ = attempt
        corrected = None
        if settings.compress and exact.likelihood.size > _CHEAP_TO_REWEIGHT:
            corrected = CorrectedSums(exact, compressed, draws, run.at("correction"))
            target = corrected.target
            if exact.prior.smoothness and not _may_reweight(attempt):
                _try_correction(corrected, draws, run.at("trial"))
        else:
            target = compressed if settings.compress else exact
            _try_reweighting(FullSums(exact, target.log_likelihood), draws, run.at("trial"))

        sampled_by = partial(_outcome, attempt, target, corrected, settings, run)
        if settings.sampler != Sampler.AUTO:
            return sampled_by(Sampler(settings.sampler))
        if suits_hmc:
            try:
                return sampled_by(Sampler.HMC)
            except NotConvergedError:
                if draws.shape[1] > MAX_SMALL_MODEL:
                    raise
        return sampled_by(Sampler.SMC)


def _outcome(
    attempt: Attempt, target: Target, corrected: CorrectedSums | None, settings: FitSettings,
    run: Run, sampler: Sampler,
) -> Outcome:  # fmt: skip
    """Sample the target, which has the correction if there is one, and go on to the posterior."""
    exact, draws = attempt.exact, attempt.draws
    run, full, is_small_model = run.at(sampler), exact.likelihood, draws.shape[1] <= MAX_SMALL_MODEL
    is_patient = settings.sampler != Sampler.AUTO or not is_small_model
    sample = _sampler(sampler, draws, target, run, is_patient=is_patient)

    sums = FullSums(exact, target.log_likelihood)
    work = Diagnostics(compressed_nodes=target.likelihood.size)
    # A veto on any event's samples needs all of them, at every draw.
    if corrected and not settings.event_guard:
        fallback = sums if _may_reweight(attempt) else None
        # Hamiltonian draws are nearly independent, so fewer of them need be kept.
        oversampling = Oversampling(1.25, 2 if sampler == Sampler.HMC else 3.5)
        proposal = Proposal(sample, oversampling, corrected, fallback, work)
    else:
        proposal = Proposal(sample, Oversampling(1.5, 2.5), sums, None, work)
    guard = EventGuard(full.min_samples_per_event, settings.event_guard)
    points, diagnostics, chains, weighted_by = reweight(
        proposal, exact, settings.effective_samples, guard, run.at("draws")
    )

    if is_small_model and "log_evidence" not in diagnostics:
        run.describe("the evidence")
        found = run.at("evidence").once(partial(log_evidence, chains, target))
        diagnostics["log_evidence"] = found["log_evidence"]
        diagnostics["log_evidence_error"] = found["log_evidence_error"]
    if "log_evidence" in diagnostics:
        # So far it is the target's. The mean weight is the ratio of the exact one to that.
        diagnostics["log_evidence"] = diagnostics["log_evidence"] + diagnostics["log_mean_weight"]
    of_events = weighted_by if isinstance(weighted_by, CorrectedSums) else exact
    return Outcome(points, diagnostics, sampler, of_events.event_terms)


def _try_reweighting(sums: FullSums, draws: Array, run: Run) -> None:
    """Give up a compression before it is sampled, if some of the pilot's draws reweight badly."""

    def weigh(rng: np.random.Generator) -> dict[str, Array]:
        position = rng.choice(draws, _TRIAL_DRAWS, replace=False)
        exact = sums.exact.evaluate(position)
        check_early(exact.at_unit_rate, sums.exact.likelihood)
        return {"log_weight": exact.log_likelihood - sums.approximate(position)}

    if not is_efficient(run.once(weigh)["log_weight"]):
        raise TooRoughError(INEFFICIENT)


def _try_correction(corrected: CorrectedSums, draws: Array, run: Run) -> None:
    """Give up a compression before a flexible model's long chains, if a plane cannot mend it."""
    fresh = run.rng("draws").choice(draws, N_CHECKED, replace=False)
    if not corrected.check(fresh, run) <= MAX_RMS:
        raise TooRoughError(INEFFICIENT)


def _may_reweight(attempt: Attempt) -> bool:
    """Whether to put every draw through the full sums if the correction fails its check."""
    return attempt.exact.likelihood.size < _AFFORDABLE or attempt.level >= _REFINEMENTS_FIRST


def _sampler(name: Sampler, draws: Array, target: Target, run: Run, *, is_patient: bool) -> Sample:
    """Each library is imported only when it is needed, since that takes up to seconds."""
    box = target.prior.box
    if name == Sampler.HMC:
        from sirenmdc.inference.samplers.hmc import Hmc

        if target.prior.smoothness:
            whitened = Whitened.among(draws, target, run.at("whitening"))
            return Hmc.among(draws, whitened.log_density, whitened, run, whitened.paces(draws))
        some = draws[:: max(1, len(draws) // 160)]
        found = run.at("shear").once(
            lambda _: {"gradients": target.in_probits(box.probit(some))[1]}
        )
        chart = Sheared(box, some, found["gradients"])
        sampler = Hmc.among(draws, partial(chart.log_density, target.in_probits), chart, run)
        sampler.max_steps = sampler.max_steps if is_patient else _PATIENCE_WITH_HMC
        return sampler
    if name == Sampler.POCOMC:
        from sirenmdc.inference.samplers.preconditioned import Preconditioned

        return Preconditioned(draws, target, run)
    if name == Sampler.EMCEE:
        from sirenmdc.inference.samplers.ensemble import Ensemble

        return Ensemble(draws, target, box, run)
    from sirenmdc.inference.samplers.adaptive import Adaptive

    return Adaptive(draws, target, box, run)
