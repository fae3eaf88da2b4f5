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


def _design(name: str) -> NoiseCurve:
    """Return a public design curve. Its file says where it is from."""
    return NoiseCurve(Path(__file__).parent / "data" / f"{name}_asd.txt")


_SARDINIA, _ET_15KM, _LIGO = (40.5167, 9.4167), _design("et_15km"), _design("ligo_a_plus")
SITES: dict[str, Network] = {
    "et-triangle": site(*_SARDINIA, 0.0, _design("et_10km"), "triangle"),
    "et-l-sardinia": site(*_SARDINIA, 45.0, _ET_15KM),
    "et-l-meuse-rhine": site(50.7231, 5.9206, 90.0, _ET_15KM),
    "ce-40km": site(43.827, -112.825, -45.0, _design("ce_40km")),
    "ce-20km": site(33.160, -106.480, -105.0, _design("ce_20km")),
    "ligo-hanford": site(46.455, -119.408, 170.999, _LIGO),
    "ligo-livingston": site(30.563, -90.774, 242.716, _LIGO),
    "virgo": site(43.631, 10.504, 115.568, _design("virgo_o5")),
    "kagra": site(36.412, 137.306, 74.604, _design("kagra")),
}
"""The places and bisectors are GWFAST 1.1.2's, but for KAGRA's bisector, which is bilby's. Those of
Cosmic Explorer, in Idaho and New Mexico, are notional."""
_GROUPS = {
    "et-2l": ("et-l-sardinia", "et-l-meuse-rhine"),
    "et-2l-ce": ("et-l-sardinia", "et-l-meuse-rhine", "ce-40km"),
    "et-triangle-ce": ("et-triangle", "ce-40km"),
    "lvk": ("ligo-hanford", "ligo-livingston", "virgo", "kagra"),
}
NETWORKS: dict[str, Network] = SITES | {
    name: tuple(one for member in members for one in SITES[member])
    for name, members in _GROUPS.items()
}
"""Every name that a config may use, alone or in a list."""
