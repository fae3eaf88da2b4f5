"""Judge an audit from its populations and its injections, and write its page."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sirenmdc.audit import checks
from sirenmdc.audit.events import RANKED, EventEvidence
from sirenmdc.audit.selection import NOTHING, ScoreSum
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.io import hdf5
from sirenmdc.pipeline.steps.audit_population import audited
from sirenmdc.report.checks_page import write_checks
from sirenmdc.simulate.sources import draw_sources

_COMPARED_SNR, _COMPARED_FISHER = 128, 24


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

    truth, each, years = audited(config), 1 / len(parts), config.observing_time_yr
    scores = ScoreSum.of(evidence.sample_scores)
    shifts = partial(checks.shifts, truth.shifted, truth.shift_matrix(each * scores.covariance))
    difference = NOTHING.plus(ScoreSum.of(evidence.sample_scores - evidence.true_scores), each)
    total = NOTHING.plus(scores, each).plus(gradient, -years)
    ranks = dict(zip(RANKED, evidence.ranks.T, strict=False))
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
        "duty cycle": ", ".join(f"{share:g}" for share in config.duty_cycles or [1]),
        "lensing": ("allowed for" if truth.lensing_scale else "ignored")
        if config.lensing
        else "no",
        "planted fault": config.audit.plant or "none",
        "compared with GWFAST": "yes" if config.audit.gwfast else "no",
    }
    write_checks("Audit", config.digest(), facts, results, ranks, folder)
