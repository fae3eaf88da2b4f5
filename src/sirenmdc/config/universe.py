"""How a universe is drawn."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from sirenmdc.config.fields import EmptyIfBlank, Range, Section, from_config
from sirenmdc.config.models import Parts, check_within, respell, under
from sirenmdc.models.registry import Model


class Fiducial(Section):
    values: Annotated[dict[str, float], EmptyIfBlank] = {}
    H0: Range = (60.0, 80.0)
    Om0: Range = (0.2, 0.4)
    yearly_count: Range = (1.0e5, 1.6e5)
    model: Parts = {}
    ranges: Annotated[dict[str, Range], EmptyIfBlank] = {}
    posterior: Annotated[Path, AfterValidator(from_config)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        parameters = self.simulated.parameters
        for key, mapping in ("values", self.values), ("ranges", self.ranges):
            with under(key):
                respell(mapping, parameters)
        check_within(self.values, parameters)
        check_within(self.uniform, parameters)
        if self.yearly_count[0] < 0:
            raise ValueError("yearly_count must not be negative")
        return self

    @property
    def simulated(self) -> Model:
        return Model(**self.model)

    @property
    def uniform(self) -> dict[str, tuple[float, float]]:
        """The parameters that are drawn from a range, whatever the posterior says of them."""
        cosmology = {"H0": self.H0, "Om0": self.Om0}
        return {k: v for k, v in cosmology.items() if k in self.simulated.names} | self.ranges

    def public(self) -> dict[str, Any]:
        """As JSON holds it, without anyone's folders."""
        posterior = self.posterior and self.posterior.name
        return self.model_dump(mode="json") | {
            "model": self.simulated.public(),
            "posterior": posterior,
        }
