"""A fit together with its checks, and with the numbers that the report draws."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics.coverage import check_coverage
from sirenmdc.inference.diagnostics.event_summaries import (
    event_likelihoods,
    event_places,
    spread_rows,
)
from sirenmdc.inference.diagnostics.model_check import check_model
from sirenmdc.inference.diagnostics.monte_carlo_error import monte_carlo_shifts
from sirenmdc.inference.diagnostics.predictive import predictive_check
from sirenmdc.inference.diagnostics.sparse_events import sparse_events
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import curves


def assessed_fit(
    full: Estimator, settings: FitSettings, run: Run, names: Sequence[str]
) -> Posterior:
    """Fit the events of these names, and check the result. Its only attribute is its sampler."""
    (points, diagnostics, sampler, event_terms), prior, compressed, full = fit(full, settings, run)
    model = settings.model
    run.describe("checking the fit")
    with threadpool_limits(1, "blas"):
        check_coverage(compressed.events, full.injections, model, points, names)
        diagnostics["likelihood_calls"] = run.calls
        diagnostics |= monte_carlo_shifts(compressed, prior, points, run.rng("shifts"))
        diagnostics |= check_model(full, compressed, points, run.rng("model check"))
        predictive = predictive_check(
            compressed, points[spread_rows(len(points))], run.rng("predictive")
        )

        events = event_places(full)
        if event_terms:
            events |= event_likelihoods(event_terms, prior, points)
        if "min_n_eff_event" in diagnostics:
            least, limit = diagnostics["min_n_eff_event"], full.min_samples_per_event
            if sparse := sparse_events(full.events, model, points, least, limit):
                events["sparse_name"] = np.char.encode([names[event] for event in sparse])
                events["sparse_effective_samples"] = np.array(list(sparse.values()))
        samples = dict(zip(model.names, points.T, strict=True))
        drawn = {} if model.is_built_in else curves(samples, model)
    return Posterior(
        samples, dict(diagnostics), events, predictive, {"sampler": str(sampler)}, drawn
    )
