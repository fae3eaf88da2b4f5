"""A peak that moves with redshift. A spectral siren takes such a drift for cosmology."""

from dataclasses import replace

from sirenmdc.arrays import Scalar, namespace
from sirenmdc.models.component import parameter
from sirenmdc.models.mass import Mass
from sirenmdc.models.power_law_peak import PowerLawPeak


class MovingPeak(PowerLawPeak):
    """The peak's mean is mu_g + mu_z z, and no lower than m_low."""

    mu_z: Scalar = parameter(
        (-8.0, 8.0), valid=(-20.0, 20.0), drawn=(-2.0, 2.0), neutral=0.0, symbol=r"\mu_z", unit="M☉"
    )

    def at(self, z: Scalar) -> Mass:
        mean = namespace(z, *self).maximum(self.mu_g + self.mu_z * z, self.m_low)
        return replace(self, mu_g=mean, mu_z=0.0)
