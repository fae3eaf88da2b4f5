"""Time one gradient of `latent`, for `sirenmdc bench`, without running its chains."""

import time
from collections.abc import Callable
from functools import partial

import jax
import numpy as np

from sirenmdc.arrays import KEEP_BARRIERS, Array, float64, repeat
from sirenmdc.choices import Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.latent import gibbs
from sirenmdc.inference.latent.candidates import Candidates, Source
from sirenmdc.inference.latent.catalogue import mixtures_of
from sirenmdc.inference.latent.nuts.joint import Data
from sirenmdc.inference.latent.nuts.setup import build, injection_budget
from sirenmdc.inference.likelihood.compression import compress, shifts_of, tables_of
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.inference.prior import Prior

_GRADIENTS, _MIXTURE_SAMPLES = 64, 256


@float64
def seconds_a_gradient(full: Estimator, settings: FitSettings, points: Array) -> float:
    """The time near these points. Each event is left with the few samples that give its mixture."""
    full.events = Blocks.whole(Nodes.join([one.abridged(_MIXTURE_SAMPLES) for one in full.events]))
    prepare = _of_nuts if settings.sampler == Sampler.NUTS else _of_gibbs
    gradients = prepare(full, Prior(settings.priors, settings.model), points, Run.start(0))
    gradients()  # To compile.
    began = time.perf_counter()
    gradients()
    return (time.perf_counter() - began) / _GRADIENTS


def _of_gibbs(full: Estimator, prior: Prior, points: Array, run: Run) -> Callable[[], None]:
    """Each gradient comes after a fresh offer of candidates, as at the start of a trajectory."""
    rng, rows = run.rng(), np.resize(points, (BATCH, points.shape[1]))
    sums = compress(full, rows, 1, rng)
    shifts = shifts_of(tables_of(rows, sums.grid))
    source = Source.of(*mixtures_of(full, shifts, 0, run), shifts, sums.grid, rng)
    counts = gibbs.set_sizes(np.ones(full.n_events), np.ones(full.n_events), 1)
    sets = gibbs.Sets(Candidates(source, counts, BATCH), sums, sums.floor, rng)

    def gradients() -> None:
        for _ in range(_GRADIENTS // BATCH):
            sets.redraw({}, rows, rng)
            sets.likelihood.evaluate(rows, np.negative)

    return gradients


def _of_nuts(full: Estimator, prior: Prior, points: Array, run: Run) -> Callable[[], None]:
    """In one compiled loop, as NUTS takes them: a lone call would mostly allocate its memory."""
    draws = prior.positions(points)
    injections = full.injections.abridged(injection_budget(full.n_events, draws.shape[1], 0))
    model, *_, data = build(full, prior, draws, injections, 0, run)
    start = run.rng().standard_normal(draws.shape[1] + 3 * len(data.is_real), np.float32)

    @partial(jax.jit, compiler_options=KEEP_BARRIERS)
    def descend(data: Data, vector: Array) -> Array:
        return repeat(lambda _, x: x + 1e-9 * model.gradient(data, x)[1], _GRADIENTS, vector)

    return lambda: descend(data, start).block_until_ready()
