"""Hyperparameters that are vectors, such as the values of a spline at its knots.

A model's formulae get a vector as one array. Everywhere else it is a run of scalars, named
`mass_knot_00`, `mass_knot_01` and so on. If it has a smoothness prior, one more scalar follows
them, `mass_knot_log_scale`.
"""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.models.parameters import Parameter

MAX_SIZE = 1000


class Vector(NamedTuple):
    """A vector of hyperparameters. The last four fields are None without a smoothness prior."""

    name: str
    size: int
    element: Parameter  # what all its elements have in common
    log_scale: Parameter | None = None
    mean: Array = None  # (size,)
    root: Array = None  # (size, size): the lower Cholesky factor of the covariance at unit scale
    mass_slopes: Array = None  # `Spline.slopes`, if the vector is of a spline in ln m

    @property
    def elements(self) -> list[str]:
        """The names of its elements, padded so that the alphabet keeps them in order."""
        digits = max(2, len(str(self.size - 1)))
        return [f"{self.name}_{index:0{digits}}" for index in range(self.size)]

    @property
    def scale_name(self) -> str:
        return f"{self.name}_log_scale"

    def parameters(self) -> dict[str, Parameter]:
        """Its elements and its scale, as scalar hyperparameters."""
        symbol = self.element.symbol
        found = {
            name: self.element._replace(vector=self.name, symbol=symbol and f"{symbol}_{{{index}}}")
            for index, name in enumerate(self.elements)
        }
        if self.log_scale:
            found[self.scale_name] = self.log_scale._replace(vector=self.name)
        return found

    def spread(self, values: float | list[float] | tuple[float, ...]) -> dict[str, float]:
        """Each element's value by name, from one value for all or a list with one for each."""
        values = list(values) if isinstance(values, list | tuple) else [values] * self.size
        if len(values) != self.size:
            raise ValueError(
                f"{self.name} has {self.size} elements; give that many, not {len(values)}"
            )
        return dict(zip(self.elements, values, strict=True))

    def likeliest_log_scale(self, values: list[float]) -> float:
        """The scale within its prior that best explains some values, as its logarithm."""
        assert self.log_scale
        variance = np.mean(np.linalg.solve(self.root, values - self.mean) ** 2)
        return round(float(np.clip(np.log(variance + 1e-300) / 2, *self.log_scale.prior)), 3)
