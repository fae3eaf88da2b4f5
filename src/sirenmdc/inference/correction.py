"""Turn draws of a compressed likelihood into draws of the full estimator's posterior."""

from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference import weights
from sirenmdc.inference.chains import MAX_R_HAT, effective_size, r_hat, run_chains
from sirenmdc.inference.mc import MIN_SAMPLES_PER_EVENT, Estimate
from sirenmdc.inference.tables import BATCH
from sirenmdc.inference.target import FitError, Target
from sirenmdc.models.parameters import NAMES

MIN_EFFICIENCY = 0.6
MAX_PARETO_K = 0.7
_PILOT = 2 * BATCH
_MIN_PER_CHAIN = 16
"""Fewer draws say nothing of their own correlation."""
_MIN_PASSING = 0.05
_GUARD_BOUNDS_BELOW = 0.99
_GUARD_FAILS = (
    "the injections fail their guard over nearly all of the posterior; raise injections.count"
)


class Result(NamedTuple):
    samples: dict[str, Array]
    diagnostics: dict[str, Any]


class _Round(NamedTuple):
    """Draws thinned from one set of chains, with the full estimate at each."""

    position: Array
    log_weight: Array  # without the guard
    effective_size: Array
    r_hat: Array
    estimate: Estimate


def correct(
    cloud: Array, proposal: Target, exact: Target, size: int, rng: np.random.Generator
) -> Result | None:
    """At least `size` effective draws, or None if the proposal is too rough to be corrected."""
    pilot = rng.choice(cloud, _PILOT, replace=False)
    log_weight, estimate = _weigh(pilot, proposal, exact)
    if not np.isfinite(log_weight).any():
        event = exact.likelihood.least_possible_event(exact.prior.points(pilot[:BATCH]))
        raise FitError(
            f"event {event} is impossible in every population that fits the rest; "
            "widen the priors, or remove it"
        )
    if not _is_efficient(log_weight):
        return None
    if not estimate.passes_guards.any():
        raise FitError(_GUARD_FAILS)
    rounds, n_draws = [], 1.35 * size
    while True:
        rounds.append(_draw(cloud, proposal, exact, n_draws, rng))
        log_weight = np.concatenate([one.log_weight for one in rounds])
        if not _is_efficient(log_weight) or weights.pareto_k(log_weight) > MAX_PARETO_K:
            return None
        result = _resample(rounds, exact, rng)
        shortfall = size / result.diagnostics["effective_samples"].min() - 1
        if shortfall <= 0:
            return result
        n_draws = max(1.2 * shortfall * len(log_weight), 0.4 * size)


def _is_efficient(log_weight: Array) -> bool:
    return np.isfinite(log_weight).any() and weights.efficiency(log_weight) >= MIN_EFFICIENCY


def _weigh(position: Array, proposal: Target, exact: Target) -> tuple[Array, Estimate]:
    batches = [exact.evaluate(position[i : i + BATCH]) for i in range(0, len(position), BATCH)]
    log_density, estimates = zip(*batches, strict=True)
    return np.concatenate(log_density) - proposal(position), Estimate.join(estimates)


def _draw(
    cloud: Array, proposal: Target, exact: Target, n_draws: float, rng: np.random.Generator
) -> _Round:
    proposal.progress.set_description("fit: chains", refresh=False)
    chains = run_chains(cloud, proposal, proposal.prior.box, int(2 * n_draws), rng)
    agreement = r_hat(chains)
    if not agreement.max() < MAX_R_HAT:
        raise FitError(f"the chains disagree (R-hat {agreement.max():.3f}); narrow the priors")
    n_chains, n_steps, dimension = chains.shape
    per_chain = max(int(np.ceil(n_draws / n_chains)), _MIN_PER_CHAIN)
    thinned = chains[:, np.linspace(0, n_steps - 1, per_chain).astype(int)]
    position = thinned.reshape(-1, dimension)
    proposal.progress.set_description("fit: full sums", refresh=False)
    log_weight, estimate = _weigh(position, proposal, exact)
    return _Round(position, log_weight, effective_size(thinned), agreement, estimate)


def _resample(rounds: list[_Round], exact: Target, rng: np.random.Generator) -> Result:
    position = np.concatenate([one.position for one in rounds])
    log_weight = np.concatenate([one.log_weight for one in rounds])
    estimate = Estimate.join([one.estimate for one in rounds])
    passing = np.average(estimate.passes_guards, weights=np.exp(log_weight - log_weight.max()))
    if passing < _MIN_PASSING:
        raise FitError(_GUARD_FAILS)
    guarded = np.where(estimate.passes_guards, log_weight, -np.inf)
    picked = weights.resample(guarded, estimate.passes_guards.sum(), rng)
    kept = len(picked) ** 2 / np.sum(np.bincount(picked) ** 2) / len(position)

    points = exact.prior.points(position[picked])
    count = estimate.n_expected[picked]
    points[:, -1] = exact.prior.draw_rate(count, exact.likelihood.n_events, rng)
    effective = kept * sum(one.effective_size for one in rounds)
    diagnostics = {
        # R0 is drawn afresh for each sample, so it is no worse than the worst of the rest.
        "effective_samples": np.append(effective, effective.min()),
        "r_hat": max(one.r_hat.max() for one in rounds),
        "reweighting_efficiency": weights.efficiency(log_weight),
        "pareto_k": weights.pareto_k(log_weight),
        "injection_guard_pass_fraction": passing,
        "injection_guard_bounds_posterior": passing < _GUARD_BOUNDS_BELOW,
        "event_guard_pass_fraction": np.mean(
            estimate.min_n_eff_event[picked] > MIN_SAMPLES_PER_EVENT
        ),
        "n_eff_injections": estimate.n_eff_injections[picked],
        "min_n_eff_event": estimate.min_n_eff_event[picked],
    }
    return Result(dict(zip(NAMES, points.T, strict=True)), diagnostics)
