"""From the public folder to the posterior samples of the events above one cut."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sirenmdc.blinding.challenge import OBSERVATIONS, Challenge
from sirenmdc.io.catalogs import Draws, check_cut, write_events
from sirenmdc.randomness import generator
from sirenmdc.simulate.measurement import Observations
from sirenmdc.simulate.posterior_samples import draw_posterior

_IN_FLIGHT = 256


def make_catalog(
    public: Path, cut: float, output: Path, samples: int | None = None, seed: int | None = None,
    threads: int = 1,
) -> None:  # fmt: skip
    """`samples` and `seed` default to the challenge's. An event's samples ignore the cut."""
    challenge = Challenge.read(public)
    defaults = challenge.record.catalog_defaults
    count = defaults["samples"] if samples is None else samples
    stream = defaults["seed"] if seed is None else seed
    measured, snr_density, observing_time_yr, floor = Observations.read(public / OBSERVATIONS)
    check_cut(cut, floor, measured.snr)
    rows = np.flatnonzero(measured.snr > cut).tolist()

    def draw(row: int) -> Draws:
        rng = generator(stream, "posterior", row)
        return draw_posterior(measured.take(row), snr_density, count, rng)

    def events() -> Iterator[Draws]:
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, len(rows), _IN_FLIGHT):
                yield from pool.map(draw, rows[first : first + _IN_FLIGHT])

    attributes = {
        "observing_time_yr": observing_time_yr,
        "snr_cut": cut,
        "challenge_id": challenge.id,
        "settings": {"pe.samples": count, "seed": stream},
        "inputs": {"observations": challenge.record.files[OBSERVATIONS]},
    }
    progress = tqdm(events(), f"S/N > {cut:g}", len(rows), unit=" events", mininterval=5)
    names = [f"event-{row}" for row in rows]
    write_events(output, progress, count, names, measured.snr[rows], attributes)
