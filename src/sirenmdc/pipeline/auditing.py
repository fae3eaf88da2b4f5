"""The steps of `audit`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sirenmdc.audit import checks, selection
from sirenmdc.audit.events import RANKED, EventEvidence, examine
from sirenmdc.audit.scores import Audited
from sirenmdc.audit.selection import NOTHING, ScoreSum
from sirenmdc.audit.truths import audited_point
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.io import hdf5
from sirenmdc.io.injections import read_injections
from sirenmdc.report.checks_page import write_checks
from sirenmdc.simulate.injections import Campaign
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import draw_sources

_PLANTED_DISTANCE, _PLANTED_SNR = 0.03, 0.01
_BLOCKS_A_YEAR = 12
"""Of injections: they keep the noise of the check on the fast S/N far below its limit."""
_COMPARED_SNR, _COMPARED_FISHER = 128, 24


def _audited(config: Config) -> Audited:
    return Audited(audited_point(config), config.fiducial.simulated)


def examine_population(
    config: Config, response: Path, injections: Path, index: int, output: Path
) -> None:
    error = _PLANTED_DISTANCE * (config.audit.plant == "distance")
    evidence = examine(_audited(config), config, response, injections, index, error)
    with hdf5.writing(output, "audit", {}) as file:
        hdf5.put(file, evidence._asdict())


def examine_selection(config: Config, response: Path, injections: Path, output: Path) -> None:
    truth, cut = _audited(config), config.snr_cuts[0]
    campaign = Campaign(
        config.detectors,
        Response.read(response),
        config.snr_floor,
        config.injections.count,
        config.seed,
    )
    planted = _PLANTED_SNR * (config.audit.plant == "injection-snr")
    n_blocks = round(_BLOCKS_A_YEAR * max(1, config.observing_time_yr))
    # Hundreds of thousands of full waveforms: the engine's own check ties these to GWFAST.
    error = selection.fast_snr_error(
        truth, campaign, Engine.of("jax", config.detectors), cut, n_blocks, planted
    )
    gradient = selection.yearly_gradient(truth, read_injections(injections, cut))
    with hdf5.writing(output, "audit", {}) as file:
        hdf5.put(file.create_group("fast_snr_error"), error._asdict())
        hdf5.put(file.create_group("gradient"), gradient._asdict())


def conclude_audit(
    config: Config, populations: Sequence[Path], selection_file: Path, folder: Path
) -> None:
    parts = []
    for path in populations:
        with hdf5.reading(path, "audit") as file:
            parts.append(hdf5.get(file, EventEvidence))
    evidence = EventEvidence(*map(np.concatenate, zip(*parts, strict=True)))
    with hdf5.reading(selection_file, "audit") as file:
        gradient, error = (
            hdf5.get(file[name], ScoreSum) for name in ("gradient", "fast_snr_error")
        )

    truth, each, years = _audited(config), 1 / len(parts), config.observing_time_yr
    scores = ScoreSum.of(evidence.sample_scores)
    shifts = partial(checks.shifts, truth.shifted, truth.shift_matrix(each * scores.covariance))
    difference = NOTHING.plus(ScoreSum.of(evidence.sample_scores - evidence.true_scores), each)
    total = NOTHING.plus(scores, each).plus(gradient, -years)
    ranks = dict(zip(RANKED, evidence.ranks.T, strict=True))
    if len(evidence.m_high_rank):
        ranks["m_high"] = evidence.m_high_rank
    # A flexible model has parameters that rest on a few injections, whose noise can pass the limit.
    n_noise = 3 if truth.model.vectors else 0
    results = [
        shifts("Samples against true values", difference, 0.2, 3),
        shifts("The total score, with the injections", total, 0.2, 3),
        shifts("Fast S/N against full waveforms", NOTHING.plus(error, years), 0.1, n_noise),
        checks.uniformity("Ranks of the true values", list(ranks), list(ranks.values())),
    ]
    if config.audit.gwfast:
        sources = draw_sources(truth.population, config.seed, range(_COMPARED_SNR))
        engines = Engine.of("jax", config.detectors), Engine.of("gwfast", config.detectors)
        results.append(checks.engines(*engines, sources, _COMPARED_FISHER))
    facts = {
        "populations": len(parts),
        "events in each": round(each * len(evidence.ranks)),
        "S/N cut": config.snr_cuts[0],
        "samples for each event": config.pe.samples,
        "population model": ", ".join(truth.model.public().values()),
        "measurement model": config.pe.model,
        "planted fault": config.audit.plant or "none",
        "compared with GWFAST": "yes" if config.audit.gwfast else "no",
    }
    write_checks("Audit", config.digest(), facts, results, ranks, folder)
