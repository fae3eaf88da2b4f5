"""What follows once a fit has its samples: its Monte Carlo noise, and the report's numbers."""

from functools import partial

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.diagnostics import monte_carlo_error as shifts
from sirenmdc.inference.diagnostics.predictive import predictive_check
from sirenmdc.inference.fit import Result
from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.mc import PASS, MonteCarlo
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.inference.prior import Prior
from sirenmdc.io.catalogs import COORDINATES

N_DRAWS = 7 * BATCH
_MAX_NODES_AN_EVENT = 200


def monte_carlo_shifts(full: MonteCarlo, prior: Prior, points: Array, run: Run) -> State:
    """The rms shift of each hyperparameter over other samples, and over other injections."""
    run.describe("Monte Carlo noise")
    # In a small catalogue a few terms dominate, and one set of random signs would be noisy.
    repeats = int(np.clip(3_000_000 // full.size, 1, 32))

    def work(rng: np.random.Generator) -> State:
        probe = shifts.Probe.of(prior.coordinates(points), np.arange(len(points)), rng)
        result = np.zeros((2, len(prior.free)))
        for row, errors in zip(
            result, (shifts.sample_errors, shifts.injection_errors), strict=True
        ):
            draws = [errors(full, points[probe.rows], rng) for _ in range(repeats)]
            row[prior.free] = probe.rms(np.hstack(draws)) / np.sqrt(repeats)
        return {"shift_from_samples": result[0], "shift_from_injections": result[1]}

    return run.at("shifts").once(work)


def event_summaries(full: MonteCarlo) -> State:
    """Where each event lies: the geometric means of its samples."""
    means = [
        np.array([np.add.reduceat(column, nodes.offsets[:-1], dtype=float) for column in nodes[:3]])
        / np.diff(nodes.offsets)
        for nodes in full.events
    ]
    return dict(zip(COORDINATES, np.exp(np.hstack(means)), strict=True))


def event_likelihoods(full: MonteCarlo, points: Array, run: Run) -> State:
    """Eq. 17 of the study, as (draw, event), at the rows `sample` of the posterior's samples."""
    run.describe("each event's likelihood")
    rows = _spread(len(points))

    def work(batch: Array, _: np.random.Generator) -> State:
        share = full.selection(batch).n_expected[:, None] / full.n_events
        return {"terms": (full.event_terms(batch) - share).astype(np.float32)}

    batches = np.split(points[rows], range(PASS, len(rows), PASS))
    parts = [run.at("events", i).once(partial(work, one))["terms"] for i, one in enumerate(batches)]
    return {"sample": rows, "log_likelihood": np.concatenate(parts)}


def predictions(result: Result, run: Run) -> State:
    points = result.points[_spread(len(result.points))]
    likelihood, rng = result.compressed, run.rng("predictive")
    if likelihood.size > _MAX_NODES_AN_EVENT * likelihood.n_events + 10**6:
        likelihood = compress(likelihood, np.arange(likelihood.n_events), points[:BATCH], 2, rng)
    return predictive_check(likelihood, points, rng)


def _spread(count: int) -> Array:
    return np.linspace(0, count - 1, min(N_DRAWS, count)).astype(int)
