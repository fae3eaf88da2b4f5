"""A power law whose slope changes at one mass, alone or with two peaks."""

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import parameter, with_ranges
from sirenmdc.models.mass import Edge, SmoothedMass, power_integral
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.models.two_peaks import TwoPeaks


class BrokenPowerLaw(SmoothedMass):
    """m^-alpha up to m_break, and from there without a step m^-alpha_2, up to m_high."""

    alpha: Scalar
    alpha_2: Scalar = parameter(
        (1.5, 12.0), valid=(-15.0, 15.0), drawn=(5.0, 7.0), symbol=r"\alpha_2"
    )
    m_break: Scalar = parameter(
        (20.0, 50.0), valid=(15.0, 200.0), drawn=(32.0, 45.0), symbol=r"m_{\rm break}", unit="M☉"
    )

    def mixture(self, mass: Array) -> Array:
        return broken_power_law(mass, self)

    def area(self) -> Scalar:
        return 1.0


def broken_power_law(mass: Array, model: BrokenPowerLaw | BrokenTwoPeaks) -> Array:
    """The broken power law of a model's parameters, with unit area from m_low to m_high."""
    xp = namespace(mass, *model)
    low, high = model.m_low / model.m_break, model.m_high / model.m_break
    knee = xp.minimum(high, 1.0)
    area = power_integral(-model.alpha, low, knee) + power_integral(-model.alpha_2, knee, high)
    slope = xp.where(mass < model.m_break, model.alpha, model.alpha_2)
    height = xp.exp(-slope * xp.log(mass / model.m_break))
    return height * (mass <= model.m_high) / (model.m_break * area)


_OTHERS = BrokenPowerLaw.parameters() | TwoPeaks.parameters()
_FLOOR = 1e-7
"""Added to the secondary's window. Without it, a primary at the foot of that window would have a
companion of its own mass to within less than any table or sample can resolve."""


class BrokenTwoPeaks(TwoPeaks):
    """The LVK's default since GWTC-4.0, "broken power law + 2 peaks".

    The mixture is that of `TwoPeaks` with a broken power law. The secondary has an edge of its own,
    from m_low_2 to m_low_2 + delta_m_2. Every primary needs a lighter companion, so an m_low
    below m_low_2 acts as m_low_2. The priors' ranges are the LVK's, but for the floors
    on the widths, and the secret draw is close to their result.
    """

    alpha: Scalar = with_ranges(PARAMETERS["alpha"], (-4.0, 12.0), drawn=(1.2, 2.4))
    alpha_2: Scalar = with_ranges(_OTHERS["alpha_2"], (-4.0, 12.0), drawn=(3.8, 5.5))
    m_break: Scalar = with_ranges(_OTHERS["m_break"], (20.0, 50.0), drawn=(30.0, 42.0))
    beta: Scalar = with_ranges(PARAMETERS["beta"], (-2.0, 7.0), drawn=(0.5, 2.0))
    m_low: Scalar = with_ranges(PARAMETERS["m_low"], (3.0, 10.0), drawn=(4.5, 6.0))
    delta_m: Scalar = with_ranges(PARAMETERS["delta_m"], (0.01, 10.0), drawn=(2.5, 6.0))
    m_low_2: Scalar = parameter(
        (3.0, 10.0), valid=(1.0, 15.0), drawn=(3.1, 4.2), symbol=r"m_{\rm low,2}", unit="M☉"
    )
    delta_m_2: Scalar = parameter(
        (0.01, 10.0), valid=(0.0, 20.0), drawn=(3.0, 6.5), symbol=r"\delta_{m,2}", unit="M☉"
    )
    m_high: Scalar = with_ranges(PARAMETERS["m_high"], (300.0, 300.0), drawn=(300.0, 300.0))
    mu_g: Scalar = with_ranges(PARAMETERS["mu_g"], (25.0, 60.0), drawn=(30.0, 36.0))
    sigma_g: Scalar = with_ranges(PARAMETERS["sigma_g"], (0.4, 10.0), drawn=(2.5, 5.5))
    lambda_g: Scalar = with_ranges(PARAMETERS["lambda_g"], (0.0, 1.0), drawn=(0.5, 0.75))
    mu_g_low: Scalar = with_ranges(_OTHERS["mu_g_low"], (5.0, 20.0), drawn=(9.0, 10.5))
    sigma_g_low: Scalar = with_ranges(_OTHERS["sigma_g_low"], (0.2, 10.0), drawn=(0.5, 1.2))
    lambda_g_low: Scalar = with_ranges(_OTHERS["lambda_g_low"], (0.0, 1.0), drawn=(0.87, 0.95))

    def __post_init__(self) -> None:
        object.__setattr__(self, "m_low", namespace(*self).maximum(self.m_low, self.m_low_2))

    def mixture(self, mass: Array) -> Array:
        return (1 - self.lambda_g) * broken_power_law(mass, self) + self.lambda_g * self.peak(mass)

    @property
    def secondary_edge(self) -> Edge:
        return Edge.of(self.m_low_2, self.delta_m_2)

    @property
    def support(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.secondary_edge.low, self.m_high, self.top

    def primary_factor(self, mass_1: Array) -> Array:
        edge, xp = self.secondary_edge, namespace(mass_1, *self)
        heaviest = xp.clip(mass_1, edge.low + 1e-9, self.m_high)
        floor = _FLOOR * power_integral(self.beta, edge.low, heaviest)
        return self.primary(mass_1) / (edge(mass_1) * self._secondary_norm(mass_1) + floor)

    def secondary_factor(self, mass_2: Array) -> Array:
        inside = (mass_2 > self.secondary_edge.low) & (mass_2 <= self.m_high)
        return self._windowed_power_law(mass_2) + _FLOOR * inside * mass_2**self.beta
