"""Mass spectra of any smooth shape: a power law times a spline, fixed or evolving with redshift."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from sirenmdc.arrays import Array, Scalar, apart, namespace
from sirenmdc.models.component import smooth_vector
from sirenmdc.models.mass import Mass, SmoothedMass, log_spaced_integral
from sirenmdc.models.splines import Spline, log_mass_knots, log_stretch_knots

ANCHORS = ("low-edge", "high-edge", "none")
_LARGEST_SHIFT = np.log(2.0)
"""No feature of an evolving spectrum moves by more than this in ln m."""
_SLOPE = 3.4
"""Of the power law that does not drift. Were it alpha, the drift's effect would depend on how the
slope is shared between alpha and f, of which the data say nothing."""
_WINDOW_CELLS, _FIXED_CELLS = 48, 256
"""Of the integral that normalises a fixed spectrum: within the low-mass window, and above it."""
_FEWEST_CELLS = 72
"""Of the integral that normalises an evolving spectrum. It is taken at every redshift."""
_CUTOFF_WIDTH, _REACH = 0.02, 2.5
"""An evolving spectrum falls off at m_high over this width in ln m, and ends at `_REACH` m_high."""


class SplineMass(SmoothedMass):
    """The mixture is m^-alpha exp(f(ln m)) up to m_high, where f is a cubic spline.

    `mass_knot` holds f at each knot but the first, where it is zero. Outside the knots f is
    constant, and the power law goes on.
    """

    SETTINGS: ClassVar[Mapping[str, Any]] = {"knots": 24, "span": (5, 100)}

    alpha: Scalar
    mass_knot: Array = smooth_vector(
        lambda cls: cls.spline().covariance(length=0.5),
        (-2.0, 1.5),
        drawn=(-0.7, 0.0),
        mass_slopes=lambda cls: cls.spline().slopes(),
        symbol="f",
    )

    @classmethod
    @cache
    def spline(cls) -> Spline:
        knots = log_mass_knots(cls.SETTINGS["knots"], cls.SETTINGS.get("span"))
        return Spline(knots, starts_flat=True)

    def mixture(self, mass: Array) -> Array:
        log_mass = apart(namespace(mass).log(mass))
        log_mixture = self.spline()(self.mass_knot, log_mass) - self.alpha * log_mass
        return namespace(log_mixture).exp(log_mixture)

    def _primary_norm(self) -> Scalar:
        return _windowed_area(self, _WINDOW_CELLS, _FIXED_CELLS)


class EvolvingSpline(SplineMass):
    """The mixture is m^-3.4 exp(F(x - d) + g) C(x - d), where x = ln m.

    F(x) = f(x) - (alpha - 3.4) x holds the spectrum's features, which are all its departures from
    GWTC-3's power law. The drift d(x, z) moves them, and the growth g(x, z) raises or lowers
    them. Both are coarse splines in x and in ln(1 + z). Both are zero at the knot nearest z = 1,
    among the events, so that the other parameters describe the spectrum there. The cutoff C is a
    logistic step at m_high, which drifts like any other feature.

    A spectrum that may drift as a whole looks the same in any cosmology. The drift is therefore
    zero at the `anchor`: the low-mass edge, the cutoff, or a mass. With the anchor `none`, what a
    fit says of H(z) rests on the prior of the drift.
    """

    SETTINGS: ClassVar[Mapping[str, Any]] = {
        **SplineMass.SETTINGS,
        "evolution_knots": 6,
        "redshifts": (0, 1, 3, 7),
        "anchor": "low-edge",
    }

    drift_knot: Array = smooth_vector(
        lambda cls: cls._covariance(cls.drift_spline()),
        (-3.0, -0.7),
        drawn=(-3.0, -2.3),
        symbol="d",
    )
    growth_knot: Array = smooth_vector(
        lambda cls: cls._covariance(cls.growth_spline()),
        (-2.5, 0.5),
        drawn=(-2.0, -1.0),
        symbol="g",
    )

    @classmethod
    def anchor(cls) -> str | float:
        """What does not move with redshift: one of `ANCHORS`, or a mass."""
        anchor = cls.SETTINGS["anchor"]
        if anchor in ANCHORS or (isinstance(anchor, int | float) and 1 <= anchor <= 1000):
            return anchor
        raise ValueError(f"the anchor must be {', '.join(ANCHORS)}, or a mass from 1 to 1000")

    @classmethod
    @cache
    def growth_spline(cls) -> Spline:
        """The coarse spline in ln m. A number of knots is spread over the span of f."""
        span = tuple(np.exp(cls.spline().knots[[0, -1]]).round(9))
        return Spline(log_mass_knots(cls.SETTINGS["evolution_knots"], span), starts_flat=True)

    @classmethod
    @cache
    def drift_spline(cls) -> Spline:
        """The same knots. With an anchor only differences count, so one of them is pinned."""
        pinned = None if cls.anchor() == "none" else 0
        return Spline(cls.growth_spline().knots, pinned, starts_flat=True)

    @classmethod
    @cache
    def redshift_spline(cls) -> Spline:
        if not isinstance(cls.SETTINGS["redshifts"], tuple):
            raise ValueError("redshifts must be a list, such as [0, 1, 3, 7]")
        knots = log_stretch_knots(cls.SETTINGS["redshifts"], None)
        return Spline(knots, pinned=int(np.argmin(abs(knots - np.log(2)))))

    @classmethod
    def _covariance(cls, in_mass: Spline) -> Array:
        """The covariance of a surface's values, which run over the masses at each redshift."""
        return np.kron(cls.redshift_spline().covariance(length=1.5), in_mass.covariance(length=1.0))

    def at(self, z: Scalar) -> Mass:
        xp = namespace(z, *self)
        weights = self.redshift_spline().basis(namespace(z).log1p(z))
        drift, growth = (
            weights @ values.reshape(len(weights), -1)
            for values in (self.drift_knot, self.growth_knot)
        )
        stretch = 1.0
        if self.anchor() != "low-edge":
            stretch = xp.exp(self.shift(drift, xp.log(self.m_low)))
        edges = stretch * self.delta_m, stretch * self.m_low, _REACH * self.m_high
        return _AtOneRedshift(self.beta, *edges, drift, growth, self)

    def shift(self, drift: Array, log_mass: Array) -> Array:
        """d(x), from the values of the drift at one redshift."""
        spline, anchor = self.drift_spline(), self.anchor()
        shift = spline(drift, log_mass)
        if anchor != "none":
            mass = {"low-edge": self.m_low, "high-edge": self.m_high}.get(str(anchor), anchor)
            shift = shift - spline(drift, namespace(mass).log(mass))
        return _LARGEST_SHIFT * namespace(shift).tanh(shift / _LARGEST_SHIFT)

    # Asked for no redshift, the model answers for today, like the others that evolve.

    @property
    def support(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.at(0.0).support

    def primary(self, mass_1: Array) -> Array:
        return self.at(0.0).primary(mass_1)

    def primary_factor(self, mass_1: Array) -> Array:
        return self.at(0.0).primary_factor(mass_1)

    def secondary_factor(self, mass_2: Array) -> Array:
        return self.at(0.0).secondary_factor(mass_2)


class _AtOneRedshift(SmoothedMass):
    """An evolving spectrum at one redshift. Its own m_high lies well past the cutoff."""

    drift: Array
    growth: Array
    model: EvolvingSpline

    def mixture(self, mass: Array) -> Array:
        model, log_mass = self.model, apart(namespace(mass).log(mass))
        xp = namespace(mass, self.drift, *model)
        unshifted = log_mass - model.shift(self.drift, log_mass)
        features = model.spline()(model.mass_knot, unshifted) - (model.alpha - _SLOPE) * unshifted
        shape = features - _SLOPE * log_mass
        beyond = xp.minimum((unshifted - xp.log(model.m_high)) / _CUTOFF_WIDTH, 300)
        return xp.exp(shape + model.growth_spline()(self.growth, log_mass)) / (1 + xp.exp(beyond))

    def _primary_norm(self) -> Scalar:
        cells = max(_FEWEST_CELLS, 3 * self.model.spline().size)
        return _windowed_area(self, min(_WINDOW_CELLS, cells // 3), cells)


def _windowed_area(model: SmoothedMass, cells_within: int, cells_above: int) -> Scalar:
    """The area of the mixture times the window, with so many cells within the window and above it.

    It is summed directly, since a spline may put nearly all of the mixture's own area under the
    foot of the window, where a difference would lose it.
    """

    def windowed(mass: Array) -> Array:
        return model.edge(mass) * model.mixture(mass)

    knee = model.m_low + model.edge.width
    within = log_spaced_integral(windowed, model.m_low, knee, cells_within)
    return within + log_spaced_integral(model.mixture, knee, model.m_high, cells_above)
