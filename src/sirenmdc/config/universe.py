"""How a universe is drawn."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, model_validator

from sirenmdc.config.fields import Range, Section, from_config
from sirenmdc.config.models import Parts, check_within, respell
from sirenmdc.models.registry import Model


def _by_element(given: Any, info: ValidationInfo) -> Any:
    """Spread what is given for a whole vector over its elements: a value, a list, or a range."""
    if not isinstance(given, dict) or "model" not in info.data:
        return {} if given is None else given
    model, given = Model(**info.data["model"]), dict(given)
    respell(given, model.parameters)
    for name, vector in model.vectors.items():
        if name in given and info.field_name == "ranges":
            given = dict.fromkeys(vector.elements, given.pop(name)) | given
        elif name in given:
            given = vector.spread(given.pop(name)) | given
        if vector.log_scale and 0 < len(given.keys() & vector.elements) < vector.size:
            raise ValueError(f"the elements of {name} are drawn together; give all of {name}")
    return given


class Fiducial(Section):
    model: Parts = {}
    values: Annotated[dict[str, float], BeforeValidator(_by_element)] = {}
    H0: Range = (60.0, 80.0)
    Om0: Range = (0.2, 0.4)
    yearly_count: Range = (1.0e5, 1.6e5)
    ranges: Annotated[dict[str, Range], BeforeValidator(_by_element)] = {}
    posterior: Annotated[Path, AfterValidator(from_config)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        parameters = self.simulated.parameters
        check_within(self.values, parameters)
        check_within(self.uniform, parameters)
        for vector in self.simulated.vectors.values():
            if vector.log_scale and vector.elements[0] in self.values:
                given = [self.values[name] for name in vector.elements]
                self.values.setdefault(vector.scale_name, vector.likeliest_log_scale(given))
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
