"""Judge a calibration from its trials, and write its page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sirenmdc.audit import checks
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.checks import Check, Row
from sirenmdc.report.checks_page import write_checks


def conclude_calibration(config: Config, batches: Sequence[Path], folder: Path) -> None:
    parts = []
    for path in batches:
        with hdf5.reading(path, "calibration") as file:
            parts.append([file[k][:] for k in ("truth_quantile", "n_events", "model_p_value")])
    quantiles, n_events, model_p_values = map(np.concatenate, zip(*parts, strict=True))
    failed = np.isnan(quantiles).any(axis=1)
    if failed.all():
        raise UserError("every fit failed; raise injections.count, or narrow the priors")
    priors = config.main_priors
    ranks = {k: quantiles[~failed, i] for i, k in enumerate(priors) if not priors[k].is_fixed}
    results = [
        checks.uniformity(
            "The truth's quantile in the posterior", list(ranks), list(ranks.values())
        ),
        # Leaving out the fits that failed would select on the data.
        Check(
            "Convergence",
            "count",
            [Row("failed fits", float(failed.sum()), None, 0, not failed.any())],
        ),
    ]
    # A config may fit one model to universes of another, and then a failure is no false alarm.
    if config.of_fit(config.methods[0]).model == config.fiducial.simulated:
        results.append(checks.false_alarms(model_p_values[~failed]))
    facts = {
        "challenges": len(quantiles),
        "events, 5% / 50% / 95%": " / ".join(
            f"{n:.0f}" for n in np.percentile(n_events, [5, 50, 95])
        ),
        "S/N cut": config.snr_cuts[0],
        "method": config.methods[0],
        "measurement model": config.pe.model,
    }
    write_checks("Calibration", config.digest(), facts, results, ranks, folder)
