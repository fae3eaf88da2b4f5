"""From the public folder to the posterior samples of the events above one cut."""

from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from sirenmdc.blinding.challenge import OBSERVATIONS, Challenge
from sirenmdc.detector import downtime
from sirenmdc.io.catalogs import check_cut
from sirenmdc.io.events import write_events
from sirenmdc.pipeline.runtime.devices import device
from sirenmdc.simulate.observations import Observations
from sirenmdc.simulate.sample_store import through_store


def make_catalog(
    public: Path, cut: float, output: Path, store: Path | None = None, **changes: Any
) -> None:
    """`samples`, `sampler` and `seed` are the challenge's, unless they are among the changes.

    A slow model keeps its events' samples under `store`, which is by default the output's folder.
    """
    challenge = Challenge.read(public)
    options = challenge.record.catalog_defaults | {
        k: v for k, v in changes.items() if v is not None
    }
    observations = Observations.read(public / OBSERVATIONS)
    snr, count = observations.measurements.snr, options["samples"]
    check_cut(cut, observations.snr_floor, snr)
    rows = np.flatnonzero(snr > cut).tolist()
    if observations.measurements.is_slow:
        events = through_store(store or output.parent, challenge.id, observations, rows, options)
    else:
        events = observations.draw(rows, count, options["seed"], options["sampler"])
    locked = challenge.record.settings
    attributes = {
        "observing_time_yr": locked["observing_time_yr"],
        "snr_cut": cut,
        "challenge_id": challenge.id,
        "device": device() if observations.measurements.uses_jax else "cpu",
        "settings": options | {k: locked[k] for k in ("network", "duty_cycle") if k in locked},
        "inputs": {"observations": challenge.record.files[OBSERVATIONS]},
    }
    if locked.get("lensing"):
        attributes["lensing_scale"] = locked["lensing_scale"]
    heard = downtime.take(observations.heard, rows)
    progress = tqdm(events, f"S/N > {cut:g}", len(rows), unit=" events", mininterval=5)
    names = [f"event-{row}" for row in rows]
    with threadpool_limits(1, "blas"):
        write_events(
            output, progress, np.full(len(rows), count), names, snr[rows], attributes, heard
        )
