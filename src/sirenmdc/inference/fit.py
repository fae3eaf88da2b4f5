"""A fit: find the posterior, sample an approximation to it, and correct the draws."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from sirenmdc.arrays import Array
from sirenmdc.choices import Method, Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.reweighting import EventGuard, Proposal, Surplus, correct
from sirenmdc.inference.samplers import AstrayError, Sample
from sirenmdc.inference.samplers.adaptive import Adaptive
from sirenmdc.inference.search import Stage, explore
from sirenmdc.inference.target import FitError, Target

_COSTLY = 40
"""Past this ratio of sizes, it pays to run the chains longer and to weigh fewer of their draws."""


class Result(NamedTuple):
    points: Array  # rows of hyperparameters, with equal weights
    diagnostics: dict[str, Any]
    compressed: MonteCarlo  # a cheap likelihood that is good near them


def fit(full: MonteCarlo, settings: FitSettings, run: Run) -> Result:
    """`full` is the method's entry in `ESTIMATORS`."""
    prior, is_latent = Prior(settings.priors, settings.model), settings.method == Method.LATENT
    guard = None if is_latent else EventGuard(full.min_samples_per_event, settings.event_guard)
    # A fit's matrices are tiny, and idle BLAS threads would spin against the sums'.
    with threadpool_limits(1, "blas"):
        stages = explore(full, prior, run, compressed=settings.compress or is_latent)
        run = run.at(settings.method)
        attempts = (_latent if is_latent else _compressed)(full, stages, settings, run)
        for index, (stage, proposal) in enumerate(attempts):
            here = run.at("draws", index)
            with suppress(AstrayError):
                if found := correct(proposal, settings.effective_samples, guard, here):
                    return Result(*found, stage.likelihood)
    raise FitError(
        "the reweighting to the full sums stayed inefficient; "
        "raise pe.samples, or set fit.compress: false"
    )


def _compressed(
    full: MonteCarlo, stages: Iterator[Stage], settings: FitSettings, run: Run
) -> Iterator[tuple[Stage, Proposal]]:
    for index, stage in enumerate(stages):
        cloud, likelihood, target = stage
        sample = _sampler(settings.sampler, stage, run.at(settings.sampler, index))
        surplus = Surplus(2.7, 1.35) if full.size > _COSTLY * likelihood.size else Surplus(1.6, 3)
        exact = Target(target.prior, full, full.n_events, run)
        work = {"compressed_nodes": likelihood.size}
        yield stage, Proposal(cloud, sample, target.log_likelihood, exact, surplus, work)


def _latent(
    full: MonteCarlo, stages: Iterator[Stage], settings: FitSettings, run: Run
) -> Iterator[tuple[Stage, Proposal]]:
    from sirenmdc.inference.latent.setup import proposals

    stage = next(stages)
    for proposal in proposals(full, stage, run.at("latent"), compressed=settings.compress):
        yield stage, proposal


def _sampler(name: str, stage: Stage, run: Run) -> Sample:
    cloud, _, target = stage
    if name == Sampler.POCOMC:
        from sirenmdc.inference.samplers.preconditioned import Preconditioned

        return Preconditioned(cloud, target, run)
    if name == Sampler.EMCEE:
        from sirenmdc.inference.samplers.ensemble import Ensemble

        return Ensemble(cloud, target, target.prior.box, run)
    return Adaptive(cloud, target, target.prior.box, run)
