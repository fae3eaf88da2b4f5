"""Measure each method on ever larger parts of one catalogue."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.choices import Method
from sirenmdc.config.fits import FitSettings
from sirenmdc.errors import UserError
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.io.events import EventsFile
from sirenmdc.io.injections import read_injections
from sirenmdc.pipeline.runtime.devices import peak_gb, share_machine
from sirenmdc.randomness import generator

_TIMED_CALLS = 16
_FEWEST_INJECTIONS = 50_000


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
    from sirenmdc.inference.latent.timing import seconds_a_gradient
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
        if points is None:
            points = fit(full, settings, run).outcome.points
            fit_s = run.seconds
        if settings.method == Method.LATENT:
            call_s = seconds_a_gradient(full, settings, points)
        else:
            full(points[:1])  # To compile.
            call_s = _seconds(lambda: full(points[:_TIMED_CALLS])) / _TIMED_CALLS
    return settings.method, size, call_s, fit_s, peak_gb()


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
