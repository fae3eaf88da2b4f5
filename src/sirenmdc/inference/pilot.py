"""The pilot run: rough draws of the posterior, from the modes that the search found.

Every method starts from these draws. They say where the sums must be compressed, and they give the
samplers their starting points and their scales, all of which a converged chain forgets.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.likelihood.compression import abridge, compress, for_long_chains
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.prior import HeldScales, Prior
from sirenmdc.inference.samplers.markov import Markov, r_hat
from sirenmdc.inference.samplers.shear import Sheared
from sirenmdc.inference.samplers.smc import temper
from sirenmdc.inference.samplers.transport import Box
from sirenmdc.inference.search import Modes, find_modes
from sirenmdc.inference.smooth_chains import smooth_chains
from sirenmdc.inference.target import Target
from sirenmdc.inference.whitening import Whitened

MAX_SMALL_MODEL = 20
"""Up to so many parameters a mixture can follow the posterior, and gradients are not needed."""
_MANY_EVENTS = 3000
"""From so many events the posterior is nearly Gaussian, and following its gradient is quicker."""
_PARTICLES, _DEGREES = 1024, 8
_FLATTENING = 3
_WARM_UP, _LONGER_WARM_UP, _PILOT_STEPS = (8, 12), (10, 15, 30, 60, 20), 40
_SEPARATE_R_HAT = 1.3
_FEW_LEAPFROGS, _SHORTEST_STEP = 6, 0.3
"""A Gaussian allows steps of about 0.7 of its deviation."""
_LANDMARKS, _WIDENING = 32, 1.4
_HELD_QUANTILE = 0.7
"""The search holds each smoothness scale high in its prior, so that features are free to grow."""
_NARROWING = 0.4
"""Far from its mode a flexible model is nothing like a Gaussian, so its chains start near it."""
_SMOOTH_WARM_UPS = (6, 8), (8,)
_EXPLORING_TURN = 2.5
"""The least length of a trajectory, for chains that have yet to find how far the posterior goes."""


class Pilot(NamedTuple):
    draws: Array  # (draw, coordinate) of positions
    suits_hmc: bool  # whether chains that follow the gradient went all over the posterior


def run_pilot(full: Estimator, prior: Prior, run: Run) -> Pilot:
    """It sees only `mc`'s sums, whatever the method, so the first fit to end it serves the rest."""
    found = run.at("pilot").shared(lambda _: _pilot(full, prior, run.at("pilot")))
    return Pilot(found["draws"], bool(found["suits_hmc"]))


def landmarks(draws: Array, box: Box, rng: np.random.Generator, count: int) -> Array:
    """The positions to compress around: some draws moved outwards, and the outermost ones.

    Up to half are the ends along the coordinates with the longest tails, which would be rough.
    """
    probit = box.probit(draws)
    centre = probit.mean(axis=0)
    reach = abs(probit - centre).max(axis=0) / (probit.std(axis=0) + 1e-12)
    axes = np.argsort(-reach)[: count // 4]
    ends = np.unique([probit[:, axes].argmin(axis=0), probit[:, axes].argmax(axis=0)])
    others = probit[rng.choice(len(probit), count - len(ends))]
    return box.position(np.vstack([probit[ends], centre + _WIDENING * (others - centre)]))


def _pilot(full: Estimator, prior: Prior, run: Run) -> State:
    rough, box = abridge(full), prior.box
    if prior.smoothness:
        return {"draws": _smooth_draws(rough, prior, run), "suits_hmc": True}
    modes = Modes(**run.at("modes").once(lambda _: find_modes(rough, prior, run)._asdict()))
    rng = run.rng("compression")
    around = prior.points(landmarks(box.position(modes.draw(256, rng)), box, rng, _LANDMARKS))
    target = Target(prior, compress(rough, around, 1, rng), run)
    run.note_draws(box.position(modes.centre), partial(target.points, rng=run.rng("partial")))

    is_small_model = len(prior.sampled) <= MAX_SMALL_MODEL
    is_large = full.n_events >= _MANY_EVENTS
    if is_large or not is_small_model:
        chains = _chains(modes, target, is_small_model, run.at("chains"))
        if chains is not None:
            return {"draws": np.vstack(chains), "suits_hmc": True}
        # Such a posterior often ends at the last samples of one event, which were abridged away.
        target = Target(prior, compress(full, around, 1, rng, sharp=True), run)
    return {"draws": _particles(modes, target, run.at("particles")), "suits_hmc": False}


def _chains(modes: Modes, target: Target, is_small_model: bool, run: Run) -> Array | None:
    """Short Hamiltonian chains, which start from every mode that has any weight.

    A small model has particles to fall back on. Its chains are given up, and the result is None, if
    a wall or a bend forces short steps on them, or if they stay apart.
    """
    from sirenmdc.inference.samplers.hmc import N_CHAINS, Hmc, Stride

    # The best mode's Gaussian, taken in the positions and not their probits, follows the ridge.
    box, rng, centre = target.prior.box, run.rng("ridge"), modes.centre[0]
    offsets = modes.take(np.arange(1)).draw(_PARTICLES, rng) - centre
    ridge = box.position(centre) + box.stretch(centre) * offsets
    is_inside = box.holds(ridge)
    ridge = ridge[is_inside] if is_inside.mean() > 0.5 else box.position(centre + offsets)
    chart = Sheared(box, ridge)
    covariance = np.atleast_2d(np.cov(chart.probit(ridge).T))
    spread = rng.multivariate_normal(0 * centre, covariance, N_CHAINS)
    starts = chart.probit(box.position(modes.centre[modes.owners(N_CHAINS, _FLATTENING)])) + spread

    warm_up, steps = _WARM_UP if is_small_model else _LONGER_WARM_UP, max(_PILOT_STEPS, len(centre))
    stride = Stride(max_leapfrogs=_FEW_LEAPFROGS) if is_small_model else Stride()
    log_density = partial(chart.log_density, target.in_probits)
    sampler = Hmc(starts, covariance, log_density, chart, warm_up, run, stride)
    if not is_small_model:
        return _history(sampler, steps)
    if sampler.start(run.rng())["step"] < _SHORTEST_STEP:
        return None
    chains = _history(sampler, steps)
    return chains if r_hat(chains) < _SEPARATE_R_HAT else None


def _history(sampler: Markov, steps: int) -> Array:
    state = sampler.run.iterate(
        sampler.start, sampler.advance, lambda now: now["history"].shape[1] >= steps
    )
    return state["history"]


def _smooth_draws(rough: Estimator, prior: Prior, run: Run) -> Array:
    """The pilot of a model with a smoothness prior.

    The search holds the scales fixed. They are then drawn from their marginal in the Gaussian
    about the best mode, and short chains go on from there. The sums are compressed, and the
    coordinates chosen, anew about those chains before they run again. A skewed posterior has
    a long tail, and gets one more such round.
    """
    from sirenmdc.inference.samplers.hmc import N_CHAINS, Hmc, Stride

    held, size = HeldScales(prior, _HELD_QUANTILE), len(prior.sampled)
    modes = Modes(**run.at("modes").once(lambda _: find_modes(rough, held, run)._asdict()))

    def near(modes: Modes, count: int, width: float) -> Array:
        narrowed = modes._replace(information=modes.information / width**2)
        probit = narrowed.draw(count, run.rng("near", count), _FLATTENING)
        return prior.positions(held.points(held.box.position(probit)))

    def compressed_about(draws: Array, index: int) -> Target:
        rng = run.rng("compression", index)
        around = prior.points(landmarks(draws, prior.box, rng, _LANDMARKS))
        target = Target(prior, for_long_chains(compress(rough, around, 1, rng)), run)
        run.note_draws(draws, partial(target.points, rng=run.rng("partial")))
        return target

    best, steps = near(modes.take(np.arange(1)), 8 * size, _NARROWING), max(_PILOT_STEPS, size)
    chart = Whitened.among(best, compressed_about(near(modes, 256, 1), 0), run.at("whitening"))
    starts = chart.with_likely_scales(near(modes, N_CHAINS, _NARROWING), run.rng("scales"))
    stride, here = Stride(_EXPLORING_TURN), run.at("chains", 0)
    first = Hmc(*starts, chart.log_density, chart, _SMOOTH_WARM_UPS[0], here, stride)
    draws = np.vstack(_history(first, steps // 2))
    for index in 1, 2:
        target, here = compressed_about(draws, index), run.at("chains", index)
        sampler, is_skewed = smooth_chains(
            draws, target, target, _SMOOTH_WARM_UPS[1], here, least_turn=_EXPLORING_TURN
        )
        draws = np.vstack(_history(sampler, max(_PILOT_STEPS, 2 * size // 3)))
        if not is_skewed:
            break
    return draws


def _particles(modes: Modes, target: Target, run: Run) -> Array:
    """Particles that are tempered to the posterior from a Student's t about each mode."""
    run.describe("tempering")
    box, rng, shares = target.prior.box, run.rng("start"), modes.shares(_FLATTENING)
    parts = [
        multivariate_t(centre, np.linalg.inv(information), df=_DEGREES, seed=rng)
        for centre, information in zip(modes.centre, modes.information, strict=True)
    ]

    def log_density(position: Array) -> Array:
        probit = box.probit(position)
        of_probit = logsumexp([part.logpdf(probit) for part in parts], axis=0, b=shares[:, None])
        return np.where(box.holds(position), of_probit + np.sum(probit**2, axis=1) / 2, -np.inf)

    size, counts = modes.centre.shape[1], rng.multinomial(_PARTICLES, shares)
    probit = np.vstack(
        [part.rvs(n).reshape(n, size) for part, n in zip(parts, counts, strict=True) if n]
    )
    return temper(box.position(np.clip(probit, -6, 6)), log_density, target, box, run)
