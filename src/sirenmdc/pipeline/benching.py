"""Measure each method on ever larger parts of one catalogue."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sirenmdc.arrays import Array, float64, repeat
from sirenmdc.choices import Method
from sirenmdc.config.fits import FitSettings
from sirenmdc.errors import UserError
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.io.events import EventsFile
from sirenmdc.io.injections import read_injections
from sirenmdc.pipeline.runtime.devices import peak_gb, share_machine
from sirenmdc.randomness import generator

if TYPE_CHECKING:
    from sirenmdc.inference.likelihood.estimator import Estimator

_TIMED_CALLS, _TIMED_GRADIENTS = 16, 64
_FEWEST_INJECTIONS = 50_000
_MIXTURE_SAMPLES = 256


class Subject(NamedTuple):
    events: Path
    injections: Path
    memory_gb: float
    points: Array | None = None  # of a finished fit; with them only calls are timed


def measurements(
    subject: Subject, settings: Sequence[FitSettings], sizes: Sequence[int]
) -> Iterator[tuple]:
    """Rows of `Bench`. Each has a process of its own, so that its peak memory is its own."""
    for size in sizes:
        for one in settings:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                try:
                    yield pool.submit(_measure, subject, one, size).result()
                except BrokenExecutor:
                    raise UserError(
                        f"the job of {size} events was killed, most likely for its memory; "
                        "lower memory_gb, or give a smaller --size"
                    ) from None


def _measure(subject: Subject, settings: FitSettings, size: int) -> tuple:
    from sirenmdc.inference.checkpoints import Run
    from sirenmdc.inference.fit import METHODS, fit
    from sirenmdc.inference.target import FitError

    share_machine()
    events, share = EventsFile(subject.events, size), size / len(EventsFile(subject.events))
    found, total, _ = read_injections(subject.injections, events.snr_cut)
    count, share = len(found.log_density), max(share, _FEWEST_INJECTIONS / len(found.log_density))
    kept = generator(settings.seed, "bench").random(count) < share
    injections = Injections(Draws(*(column[kept] for column in found)), min(share, 1) * total)
    del found
    estimator, points = METHODS[settings.method].estimator, subject.points
    full = estimator.of(events, injections, model=settings.model, memory_gb=subject.memory_gb)
    del injections
    run, call_s, fit_s = Run.start(settings.seed), np.nan, np.nan
    with suppress(FitError, np.linalg.LinAlgError):
        diagnostics = Diagnostics()
        if points is None:
            points, diagnostics, *_ = fit(full, settings, run).outcome
            fit_s = run.seconds
        if settings.method == Method.LATENT:
            call_s = diagnostics.get("seconds_per_leapfrog") or _gradient_s(full, settings, points)
        else:
            full(points[:1])  # To compile.
            call_s = _seconds(lambda: full(points[:_TIMED_CALLS])) / _TIMED_CALLS
    return settings.method, size, call_s, fit_s, peak_gb()


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@float64
def _gradient_s(full: "Estimator", settings: FitSettings, points: Array) -> float:
    """The seconds for one gradient of `latent`. A few samples of each event give its mixture."""
    import jax

    from sirenmdc.inference.checkpoints import Run
    from sirenmdc.inference.latent.nuts.joint import Data
    from sirenmdc.inference.latent.nuts.setup import build, injection_budget
    from sirenmdc.inference.likelihood.samples import Blocks, Nodes
    from sirenmdc.inference.prior import Prior
    from sirenmdc.inference.samplers.nuts import KEEP_BARRIERS

    def first_few(nodes: Nodes) -> Nodes:
        count = min(_MIXTURE_SAMPLES, np.diff(nodes.offsets).min())
        rows = (nodes.offsets[:-1, None] + np.arange(count)).ravel()
        return nodes.take(rows, np.full(nodes.n_groups, count), nodes.log_scale)

    full.events = Blocks.whole(Nodes.join(list(map(first_few, full.events))))
    prior = Prior(settings.priors, settings.model)
    cloud = prior.coordinates(points)[:, : len(prior.sampled)]
    injections = full.injections.abridged(injection_budget(full.n_events, cloud.shape[1], 0))
    model, *_, data = build(full, prior, cloud, injections, 0, Run.start(0))
    size = cloud.shape[1] + 3 * len(data.is_real)
    start = generator(settings.seed, "bench").standard_normal(size, np.float32)

    # In one compiled loop, as NUTS takes them: a lone call would mostly allocate its memory.
    @partial(jax.jit, compiler_options=KEEP_BARRIERS)
    def descend(data: Data, vector: Array) -> Array:
        return repeat(lambda _, x: x + 1e-9 * model.gradient(data, x)[1], _TIMED_GRADIENTS, vector)

    descend(data, start).block_until_ready()
    return _seconds(lambda: descend(data, start).block_until_ready()) / _TIMED_GRADIENTS
