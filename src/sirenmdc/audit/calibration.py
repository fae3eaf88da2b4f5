"""One trial of a P-P test: a universe drawn from the very prior that it is fitted with."""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.audit.truths import calibration_point
from sirenmdc.audit.universe import simulate
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.fit import METHODS, fit
from sirenmdc.inference.target import FitError
from sirenmdc.io.catalogs import Injections
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate.response import Response


def trial(
    config: Config, response: Response, injections: Injections, index: int
) -> tuple[Array, int]:
    """The truth's quantile in each posterior, NaN if the fit failed; and the number of events."""
    truth, rng = calibration_point(config, index), generator(config.seed, "calibration fit", index)
    events = simulate(
        Population.at(truth, config.fiducial.simulated), config, response, index
    ).events
    if (n_events := len(events.offsets) - 1) == 0:
        raise UserError("a calibration challenge has no events; raise observing_time_yr")
    settings = config.of_fit(config.methods[0])
    likelihood = METHODS[settings.method].estimator.of(events, injections, model=settings.model)
    try:
        points = fit(likelihood, settings, Run.start(rng.bytes(32))).outcome.points
    except (FitError, np.linalg.LinAlgError):
        return np.full(len(truth), np.nan), n_events
    below = np.sum(points < list(truth.values()), axis=0)
    return (below + rng.random(len(truth))) / (len(points) + 1), n_events
