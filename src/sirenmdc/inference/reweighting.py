"""Turn draws of an approximate posterior into draws of the exact one, by reweighting."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sirenmdc.arrays import Array
from sirenmdc.inference import weights
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.likelihood.mc import PASS, Estimate
from sirenmdc.inference.samplers import Sample
from sirenmdc.inference.samplers.markov import effective_size
from sirenmdc.inference.target import FitError, Target

MIN_EFFICIENCY = 0.6
MAX_PARETO_K = 0.7
INJECTION_GUARD_FAILS = (
    "the injections fail their guard over nearly all of the posterior; raise injections.count"
)
_EVENT_GUARD_FAILS = (
    "an event fails its guard over nearly all of the posterior; "
    "raise pe.samples, or set fit.event_guard: false"
)
_PILOT = 64
_MIN_PER_CHAIN = 16
"""Fewer draws say nothing of their own correlation."""
_MIN_PASSING = 0.05
_GUARD_BOUNDS_BELOW = 0.99
_MAX_ROUNDS = 12
_HARMLESS_WEIGHT = 2.0


class Surplus(NamedTuple):
    """For each effective sample that is wanted in the end."""

    effective_draws: float  # in the chains
    weighed_draws: float


class Proposal(NamedTuple):
    cloud: Array  # near its posterior
    sample: Sample
    approximate: Callable[[Array], Array]  # ln L as the sampler sees it, in the terms that differ
    exact: Target  # those terms as they should be
    surplus: Surplus
    diagnostics: dict[str, Any]


class EventGuard(NamedTuple):
    min_samples: float  # Eq. 14 or 15
    is_veto: bool


def correct(
    proposal: Proposal, size: int, guard: EventGuard | None, run: Run
) -> tuple[Array, dict[str, Any]] | None:
    """At least `size` effective draws of every hyperparameter, and their diagnostics; or None if
    the proposal is too rough to be corrected.
    """
    pilot = run.rng("pilot").choice(proposal.cloud, _PILOT, replace=False)
    if not _is_efficient(_weigh(pilot, proposal, run.at("pilot"))["log_weight"]):
        return None
    draws: State = {}
    wanted, restarts = float(size), 0
    for index in range(_MAX_ROUNDS):
        here, taken = run.at("round", index), draws.get("step", np.empty((1, 0), int))[0]
        chosen = here.once(partial(_choose, proposal, wanted, taken))
        if restarts != (restarts := chosen.get("restarts", 0)):
            draws = {}  # They are of chains that the sampler has since given up.
        draws = _joined(draws, chosen, proposal, here.at("weights"))
        log_weight = draws["log_weight"].ravel()
        if not _is_efficient(log_weight) or _is_heavy_tailed(log_weight):
            return None
        points, diagnostics = _resample(draws, proposal.exact, guard, here.rng("resample"))
        shortfall = size / diagnostics["effective_samples"].min() - 1
        if shortfall <= 0:
            own = {name: value for name, value in chosen.items() if name not in draws}
            if "log_evidence" in own:
                own["log_evidence"] = own["log_evidence"] + diagnostics["log_mean_weight"]
            return points, diagnostics | own | proposal.diagnostics
        wanted *= 1.1 + 1.1 * min(shortfall, 3)
    raise FitError("the reweighted draws stayed too few; raise injections.count and pe.samples")


def _is_efficient(log_weight: Array) -> bool:
    return np.isfinite(log_weight).any() and weights.efficiency(log_weight) >= MIN_EFFICIENCY


def _is_heavy_tailed(log_weight: Array) -> bool:
    """k knows no scale, so it can be large for weights that are all but equal."""
    is_uneven = softmax(log_weight).max() * len(log_weight) > _HARMLESS_WEIGHT
    return bool(is_uneven) and weights.pareto_k(log_weight) > MAX_PARETO_K


def _choose(proposal: Proposal, size: float, taken: Array, _: np.random.Generator) -> State:
    """Draws spread evenly over the steps of the chains that have not been taken yet."""
    chains, diagnostics = proposal.sample(int(proposal.surplus.effective_draws * size))
    n_chains, n_steps, _ = chains.shape
    free = np.setdiff1d(np.arange(n_steps), taken)
    per_chain = max(proposal.surplus.weighed_draws * size / n_chains, _MIN_PER_CHAIN)
    count = np.clip(np.ceil(per_chain) - len(taken), 0, len(free))
    steps = free[np.linspace(0, len(free) - 1, int(count)).astype(int)]
    return {"position": chains[:, steps], "step": np.tile(steps, (n_chains, 1))} | diagnostics


def _joined(draws: State, chosen: State, proposal: Proposal, run: Run) -> State:
    """The old draws and the new ones, weighed, as (chain, draw) in the order of their steps."""
    if not chosen["step"].size:
        return draws
    weighed = _weigh(np.vstack(chosen["position"]), proposal, run)
    new = {name: values.reshape(chosen["step"].shape) for name, values in weighed.items()}
    new |= {name: chosen[name] for name in ("position", "step")}
    both = {name: np.hstack([draws[name], new[name]]) for name in new} if draws else new
    return {name: values[:, np.argsort(both["step"][0])] for name, values in both.items()}


def _weigh(position: Array, proposal: Proposal, run: Run) -> State:
    def more(state: State, _: np.random.Generator) -> State:
        done = len(state.get("log_weight", ()))
        run.describe(f"reweighting {done} of {len(position)} draws")
        batch = position[done : done + PASS]
        log_likelihood, estimate = proposal.exact.evaluate(batch)
        new = {"log_weight": log_likelihood - proposal.approximate(batch)} | estimate._asdict()
        return {name: np.concatenate([state[name], new[name]]) for name in new} if done else new

    return run.iterate(partial(more, {}), more, lambda s: len(s["log_weight"]) == len(position))


def _resample(
    draws: State, exact: Target, guard: EventGuard | None, rng: np.random.Generator
) -> tuple[Array, dict[str, Any]]:
    log_weight = draws["log_weight"].ravel()
    estimate = Estimate(*(draws[name].ravel() for name in Estimate._fields))
    share = partial(np.average, weights=np.exp(log_weight - log_weight.max()))
    allowed, passing = estimate.passes_guards, share(estimate.passes_guards)
    if passing < _MIN_PASSING:
        raise FitError(INJECTION_GUARD_FAILS)
    diagnostics = {
        "reweighting_efficiency": weights.efficiency(log_weight),
        "pareto_k": weights.pareto_k(log_weight),
        "injection_guard_pass_fraction": passing,
        "injection_guard_bounds_posterior": passing < _GUARD_BOUNDS_BELOW,
    }
    if guard:
        sampled_well = allowed & (estimate.min_n_eff_event > guard.min_samples)
        fraction = diagnostics["event_guard_pass_fraction"] = share(sampled_well) / passing
        diagnostics["event_guard_bounds_posterior"] = (
            guard.is_veto and fraction < _GUARD_BOUNDS_BELOW
        )
        allowed = sampled_well if guard.is_veto else allowed
        if share(allowed) < _MIN_PASSING:
            raise FitError(_EVENT_GUARD_FAILS)

    guarded = np.where(allowed, log_weight, -np.inf)
    picked = weights.resample(guarded, allowed.sum(), rng)
    kept = len(picked) ** 2 / np.sum(np.bincount(picked) ** 2) / len(log_weight)
    prior, of_sampled = exact.prior, kept * effective_size(draws["position"])
    # R0 is drawn afresh for each sample, so it is no worse than the worst of the rest.
    effective = np.where(prior.free, of_sampled.min(), len(picked))
    effective[prior.sampled] = of_sampled
    points = prior.points(np.vstack(draws["position"])[picked])
    points[:, -1] = prior.rate.draw(estimate.n_expected[picked], exact.n_events, rng)
    if guard:
        diagnostics["min_n_eff_event"] = estimate.min_n_eff_event[picked]
    return points, diagnostics | {
        "effective_samples": effective,
        "n_eff_injections": estimate.n_eff_injections[picked],
        "log_mean_weight": logsumexp(guarded) - np.log(len(guarded)),
    }
