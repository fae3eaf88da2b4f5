"""A merger rate and an expansion history that are splines in ln(1 + z)."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from sirenmdc.arrays import Array, namespace
from sirenmdc.models.component import Component, smooth_vector
from sirenmdc.models.expansion import Expansion, FlatLCDM
from sirenmdc.models.rate import Madau, Rate
from sirenmdc.models.splines import Spline, log_stretch_knots

_STAR_FORMATION = Madau(gamma=2.7, kappa=2.9, z_p=1.9)
"""The cosmic star formation rate of Madau and Dickinson (2014)."""
_REFERENCE_OM0 = 0.3


class _SplineInRedshift(Component):
    """Multiplies a fixed reference curve by exp(f), where f is a spline that is zero today."""

    @classmethod
    @cache
    def spline(cls) -> Spline:
        return Spline(log_stretch_knots(cls.SETTINGS["knots"], cls.SETTINGS.get("span")))

    def _factor(self, values: Array, z: Array) -> Array:
        return namespace(values, z).exp(self.spline()(values, namespace(z).log1p(z)))


class SplineRate(_SplineInRedshift, Rate):
    """psi(z) is the star formation rate times exp(f). It falls as that does past the last knot."""

    SETTINGS: ClassVar[Mapping[str, Any]] = {"knots": 10, "span": (0, 10)}

    rate_knot: Array = smooth_vector(
        lambda cls: cls.spline().covariance(length=1.0), (-2.0, 1.5), drawn=(-1.5, -0.5), symbol="r"
    )

    def __call__(self, z: Array) -> Array:
        return _STAR_FORMATION(z) * self._factor(self.rate_knot, z)


class SplineExpansion(_SplineInRedshift, Expansion):
    """H(z) = H0 sqrt(0.3 (1+z)^3 + 0.7) exp(f), in a flat universe with no model of its contents.

    Past the last knot H grows as it does when matter dominates.
    """

    SETTINGS: ClassVar[Mapping[str, Any]] = {"knots": 7, "span": (0, 10)}

    hubble_knot: Array = smooth_vector(
        lambda cls: cls.spline().covariance(length=1.5), (-2.3, 0.0), drawn=(-2.3, -1.9), symbol="h"
    )

    def hubble(self, z: Array) -> Array:
        return FlatLCDM(self.H0, _REFERENCE_OM0).hubble(z) * self._factor(self.hubble_knot, z)
