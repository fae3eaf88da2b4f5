"""Interferometers on the rotating Earth: antenna patterns, delays and noise."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sirenmdc.arrays import Array, namespace
from sirenmdc.detector.source import GPC_S, SOLAR_MASS_S

EARTH_RADIUS_S = 6371.0 / 299792.458
F_MIN = 2.0
"""Hz: the lowest frequency, and the waveform's reference frequency."""


@dataclass(frozen=True)
class NoiseCurve:
    """Two columns of text: frequency in Hz and amplitude spectral density."""

    path: Path

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        frequency, asd = np.loadtxt(self.path, unpack=True)
        log_f = np.log(frequency)
        return log_f, cumulative_trapezoid(4 * frequency ** (-4 / 3) / asd**2, log_f, initial=0)

    def weights(self, edges: Array) -> Array:
        """4 df / S(f) for the cells between `edges`, to use at the cells' geometric centres.

        The curve is integrated over each cell against an inspiral's f^(-7/3), so that its
        narrow lines count in full on any grid.
        """
        xp = namespace(edges)
        log_edges = xp.log(xp.maximum(edges, F_MIN))
        centres = xp.sqrt(edges[..., 1:] * edges[..., :-1])
        return xp.diff(xp.interp(log_edges, *self._cumulative)) * centres ** (7 / 3)


@dataclass(frozen=True)
class Interferometer:
    """Angles are in degrees; the arms' bisector is counted from east towards north."""

    latitude: float
    longitude: float
    bisector: float
    noise: NoiseCurve
    opening: float = 90.0

    def response(self, theta: Array, phi: Array, psi: Array, time: Array) -> tuple[Array, ...]:
        """F+, Fx and the delay from the Earth's centre in seconds, at a sidereal time in days."""
        xp = namespace(theta, phi, psi, time)
        latitude, longitude, bisector, opening = np.radians(
            [self.latitude, self.longitude, self.bisector, self.opening]
        )
        sin_lat, cos_lat = np.sin(latitude), np.cos(latitude)
        sin_dec, cos_dec = xp.cos(theta), xp.sin(theta)
        hour = phi - longitude - 2 * np.pi * time
        sin_hour, cos_hour = xp.sin(hour), xp.cos(hour)

        # The sky's east and north, as complex numbers east + i north on the site's ground.
        east = cos_hour + 1j * sin_lat * sin_hour
        north = -sin_dec * sin_hour + 1j * (sin_lat * sin_dec * cos_hour + cos_lat * cos_dec)
        arms = np.sin(opening) * 0.5j * np.exp(-2j * bisector)
        a, b = (arms * (east**2 - north**2)).real, -(2 * arms * east * north).real

        cos_psi, sin_psi = xp.cos(2 * psi), xp.sin(2 * psi)
        delay = -EARTH_RADIUS_S * (cos_lat * cos_dec * cos_hour + sin_lat * sin_dec)
        return a * cos_psi + b * sin_psi, b * cos_psi - a * sin_psi, delay


Network = tuple[Interferometer, ...]


def typical_snr(network: Network) -> float:
    """Of the inspiral of two 30-solar-mass holes at 1 Gpc: the rms over the angles."""
    edges = np.array([F_MIN, 150.0])
    band = sum(
        one.noise.weights(edges)[0] * np.sin(np.radians(one.opening)) ** 2 for one in network
    )
    amplitude = np.pi ** (-4 / 3) / 30 * (26 * SOLAR_MASS_S) ** (5 / 3) / GPC_S**2
    return float(np.sqrt(amplitude * band * edges.prod() ** (-7 / 6)))


_ET_15KM = NoiseCurve(Path(__file__).parent / "data" / "et_15km_asd.txt")

NETWORKS: dict[str, Network] = {
    "et-2l": (
        Interferometer(40.5167, 9.4167, 45.0, _ET_15KM),  # Sardinia
        Interferometer(50.7231, 5.9206, 90.0, _ET_15KM),  # Meuse-Rhine
    ),
}
