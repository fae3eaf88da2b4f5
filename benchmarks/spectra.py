"""Five mass spectra that no built-in model has, for `flexible.py`.

Each is a power law times some features, whose parameters a fit of the right model leaves free.
"""

from sirenmdc.api import SmoothedMass, namespace, parameter
from sirenmdc.arrays import Array


class Featured(SmoothedMass):
    """The mixture is m^-alpha times `features`, up to m_high."""

    alpha: float
    place: float = parameter(prior=(12, 70))
    width: float = parameter(prior=(0.04, 0.6))
    height: float = parameter(prior=(0, 60))

    def features(self, mass: Array) -> Array:
        raise NotImplementedError

    def mixture(self, mass: Array) -> Array:
        power_law = namespace(mass, *self).exp(-self.alpha * namespace(mass).log(mass))
        return power_law * self.features(mass) * (mass <= self.m_high)

    def bump(self, mass: Array, place: float) -> Array:
        """A Gaussian in ln m, of unit height."""
        xp = namespace(mass, *self)
        return xp.exp(-((xp.log(mass / place) / self.width) ** 2) / 2)

    def step(self, mass: Array, place: float) -> Array:
        """A logistic rise in ln m, from 0 to 1."""
        xp = namespace(mass, *self)
        return (1 + xp.tanh(xp.log(mass / place) / (2 * self.width))) / 2


class ThreePeaks(Featured):
    """Peaks at `place`, and at a half and a quarter of it, as successive mergers would make."""

    def features(self, mass: Array) -> Array:
        return 1 + self.height * sum(self.bump(mass, self.place / k) / k for k in (1, 2, 4))


class Gap(Featured):
    """A trough about `place`, whose floor is 1 / (1 + height) of the power law."""

    def features(self, mass: Array) -> Array:
        return 1 / (1 + self.height * self.bump(mass, self.place))


class Shoulder(Featured):
    """A plateau over the power law, which rises from half of `place` and ends there."""

    def features(self, mass: Array) -> Array:
        return 1 + self.height * (mass / self.place) ** 3 * (1 - self.step(mass, self.place))


class Stair(Featured):
    """A step up at `place`, where a second population sets in."""

    def features(self, mass: Array) -> Array:
        return 1 + self.height * self.step(mass, self.place)


class PeakAndGap(Featured):
    """A pile-up at `place`, and a trough above it, as pair instability would leave."""

    def features(self, mass: Array) -> Array:
        pile_up = 1 + self.height * self.bump(mass, self.place)
        return pile_up / (1 + self.height * self.bump(mass, 1.5 * self.place))
