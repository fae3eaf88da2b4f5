"""Interferometers on the rotating Earth: antenna patterns and delays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sirenmdc.arrays import Array, namespace
from sirenmdc.detector.noise import F_MIN, NoiseCurve
from sirenmdc.detector.source import GPC_S, SOLAR_MASS_S

EARTH_RADIUS_S = 6371.0 / 299792.458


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


def site(
    latitude: float, longitude: float, bisector: float, noise: NoiseCurve, shape: str = "l"
) -> Network:
    """One L, or a triangle's three interferometers."""
    if shape == "l":
        return (Interferometer(latitude, longitude, bisector, noise),)
    turns = 0.0, 60.0, 120.0
    return tuple(Interferometer(latitude, longitude, bisector + t, noise, 60.0) for t in turns)


_ET_10KM, _ET_15KM, _CE_40KM = (
    NoiseCurve(Path(__file__).parent / "data" / f"{name}_asd.txt")
    for name in ("et_10km", "et_15km", "ce_40km")
)
_SARDINIA, _MEUSE_RHINE, _IDAHO = (40.5167, 9.4167), (50.7231, 5.9206), (43.827, -112.825)
_ET_2L = site(*_SARDINIA, 45.0, _ET_15KM) + site(*_MEUSE_RHINE, 90.0, _ET_15KM)

NETWORKS: dict[str, Network] = {
    "et-2l": _ET_2L,
    "et-triangle": site(*_SARDINIA, 0.0, _ET_10KM, "triangle"),
    "et-2l-ce": _ET_2L + site(*_IDAHO, -45.0, _CE_40KM),
}
