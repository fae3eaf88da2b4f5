"""Measure each method on ever larger parts of one catalogue."""

import resource
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from sirenmdc.choices import Method
from sirenmdc.config.fits import FitSettings
from sirenmdc.errors import UserError
from sirenmdc.io.catalogs import Draws, Injections, count_events, read_events, read_injections
from sirenmdc.randomness import generator

_TIMED_CALLS = 32
_FEWEST_INJECTIONS = 50_000


def measurements(
    events: Path, injections: Path, settings: Sequence[FitSettings], sizes: Sequence[int]
) -> Iterator[tuple]:
    """Rows of `Bench`. Each has a process of its own, so that its peak memory is its own."""
    for size in sizes:
        for one in settings:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                try:
                    yield pool.submit(_measure, events, injections, one, size).result()
                except BrokenExecutor:
                    raise UserError(
                        f"the job of {size} events was killed, most likely for its memory; "
                        "give a smaller --size"
                    ) from None


def _measure(events_file: Path, injections_file: Path, settings: FitSettings, size: int) -> tuple:
    from sirenmdc.inference.estimators import ESTIMATORS
    from sirenmdc.inference.fit import fit
    from sirenmdc.inference.run import Run
    from sirenmdc.inference.target import FitError

    events, share = read_events(events_file, size), size / count_events(events_file)
    found, total = read_injections(injections_file, events.snr_cut)
    count, share = len(found.log_density), max(share, _FEWEST_INJECTIONS / len(found.log_density))
    kept = generator(settings.seed, "bench").random(count) < share
    injections = Injections(Draws(*(column[kept] for column in found)), min(share, 1) * total)
    full = ESTIMATORS[settings.method].of(events, injections)
    del events, found, injections

    run, call_s, fit_s = Run.start(settings.seed), np.nan, np.nan
    with suppress(FitError, np.linalg.LinAlgError):
        points, diagnostics, _ = fit(full, settings, run)
        fit_s, began = run.seconds, time.perf_counter()
        if settings.method == Method.LATENT:
            call_s = diagnostics["seconds_per_leapfrog"]
        else:
            full(points[:_TIMED_CALLS])
            call_s = (time.perf_counter() - began) / _TIMED_CALLS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return settings.method, size, call_s, fit_s, peak / (1e9 if sys.platform == "darwin" else 1e6)
