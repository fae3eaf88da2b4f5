"""The true hyperparameters of an audit, and of each challenge of a calibration."""

from collections.abc import Iterable

from sirenmdc.config.schema import MAX_SOURCES, Config
from sirenmdc.errors import UserError
from sirenmdc.models import hyperprior
from sirenmdc.models.parameters import PAPER_LIKE, PARAMETERS
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate.vectors import draw_vectors


def audited_point(config: Config) -> dict[str, float]:
    """The paper-like point, with the model's other parameters in the middle of their secret draw.

    Vectors are drawn from the seed, and `fiducial.values` overrides any of these.
    """
    fiducial, values = config.fiducial, {}
    for name, one in fiducial.simulated.parameters.items():
        middle = sum(fiducial.ranges.get(name, one.drawn or one.prior)) / 2
        values[name] = PAPER_LIKE[name] if one == PARAMETERS.get(name) else middle
    rng = generator(config.seed, "audited vectors")
    vectors = draw_vectors(fiducial, values | fiducial.values, config.bounds, rng)
    return values | vectors | fiducial.values


def calibration_point(config: Config, index: int) -> dict[str, float]:
    rng = generator(config.seed, "calibration", index)
    model = config.fiducial.simulated
    row = hyperprior.draw(config.main_priors, model, 1, rng)[0]
    return dict(zip(model.names, row.tolist(), strict=True))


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
