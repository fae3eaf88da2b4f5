"""A power law with two Gaussian peaks: the LVK's "multi-peak" model."""

from sirenmdc.arrays import Array, Scalar, namespace
from sirenmdc.models.component import parameter
from sirenmdc.models.power_law_peak import Peak, PowerLawPeak


class TwoPeaks(PowerLawPeak):
    """G(m1) is shared between the usual peak and a lower one, which has lambda_g_low of it."""

    mu_g_low: Scalar = parameter(
        (7.0, 18.0), valid=(3.0, 50.0), drawn=(9.0, 11.0), symbol=r"\mu_{g,\rm low}", unit="M☉"
    )
    sigma_g_low: Scalar = parameter(
        (0.4, 5.0), valid=(0.2, 20.0), drawn=(0.8, 2.0), symbol=r"\sigma_{g,\rm low}", unit="M☉"
    )
    lambda_g_low: Scalar = parameter(
        (0.0, 1.0), drawn=(0.3, 0.7), neutral=0.0, symbol=r"\lambda_{g,\rm low}"
    )

    @property
    def top(self) -> Scalar:
        return namespace(*self).maximum(super().top, self._lower.end)

    def peak(self, mass: Array) -> Array:
        return (1 - self.lambda_g_low) * super().peak(mass) + self.lambda_g_low * self._lower(mass)

    @property
    def _lower(self) -> Peak:
        return Peak(self.mu_g_low, self.sigma_g_low, self.m_low)
