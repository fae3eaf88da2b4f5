"""A power law whose slope changes at one mass."""

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import parameter
from sirenmdc.models.mass import SmoothedMass, power_integral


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
        xp = namespace(mass, *self)
        slope = xp.where(mass < self.m_break, self.alpha, self.alpha_2)
        return xp.exp(-slope * xp.log(mass / self.m_break)) * (mass <= self.m_high)

    def area(self) -> Scalar:
        low, high = self.m_low / self.m_break, self.m_high / self.m_break
        knee = namespace(*self).minimum(high, 1.0)
        below = power_integral(-self.alpha, low, knee)
        return self.m_break * (below + power_integral(-self.alpha_2, knee, high))
