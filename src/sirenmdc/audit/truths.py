"""The true hyperparameters of an audit, and of each challenge of a calibration."""

from collections.abc import Iterable

from sirenmdc.config.schema import MAX_SOURCES, Config
from sirenmdc.errors import UserError
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator


def audited_point(config: Config) -> dict[str, float]:
    return PAPER_LIKE | config.fiducial.values


def calibration_point(config: Config, index: int) -> dict[str, float]:
    rng = generator(config.seed, "calibration", index)
    priors = config.main_priors
    return {name: float(prior.quantile(rng.random())) for name, prior in priors.items()}


def check_points(config: Config, points: Iterable[dict[str, float]]) -> None:
    for point in points:
        for name, (low, high) in config.bounds.items():
            if not low <= point[name] <= high:
                raise UserError(
                    f"the true {name}, {point[name]:g}, is outside priors.{name}; widen it"
                )
        count = (
            Population.at(point, config.fiducial.simulated).yearly_count()
            * config.observing_time_yr
        )
        if count > MAX_SOURCES:
            raise UserError(
                f"a universe would have {count:.2g} sources, past the limit of {MAX_SOURCES:.0g}; "
                "narrow the priors, or lower observing_time_yr"
            )
