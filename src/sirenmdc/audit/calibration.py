"""One trial of a P-P test: a universe drawn from the very prior that it is fitted with."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.audit.truths import calibration_point
from sirenmdc.audit.universe import simulate
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics.model_check import check_model
from sirenmdc.inference.fit import METHODS, fit
from sirenmdc.inference.target import FitError
from sirenmdc.io.catalogs import Injections
from sirenmdc.io.model_check import FALSE_ALARMS
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate.response import Response


class Trial(NamedTuple):
    """What one challenge gave, or with a leading axis several. It has NaN if the fit failed."""

    truth_quantile: Array  # in each hyperparameter's posterior
    n_events: Array
    model_p_value: Array  # of each test of the model


def trial(config: Config, response: Response, injections: Injections, index: int) -> Trial:
    """Simulate the challenge of this number, fit it, and check the fit's model."""
    truth, rng = calibration_point(config, index), generator(config.seed, "calibration fit", index)
    events = simulate(
        Population.at(truth, config.fiducial.simulated), config, response, index
    ).events
    if (n_events := len(events.offsets) - 1) == 0:
        raise UserError("a calibration challenge has no events; raise observing_time_yr")
    settings = config.of_fit(config.methods[0])
    likelihood = METHODS[settings.method].estimator.of(events, injections, model=settings.model)
    try:
        result = fit(likelihood, settings, Run.start(rng.bytes(32)))
    except FitError, np.linalg.LinAlgError:
        return Trial(np.full(len(truth), np.nan), n_events, np.full(len(FALSE_ALARMS), np.nan))
    points = result.outcome.points
    below = np.sum(points < list(truth.values()), axis=0)
    quantiles = (below + rng.random(len(truth))) / (len(points) + 1)
    checked = check_model(result.full, result.compressed, points, rng)
    return Trial(quantiles, n_events, checked["model_p_value"])
