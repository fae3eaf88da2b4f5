"""The eleven parameters of an aligned-spin merger, in GWFAST's conventions."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, namespace

SOLAR_MASS_S = 4.925490947641267e-6
GPC_S = 3.085677581491367e25 / 299792458.0
DAY_S = 86400.0


class Sources(NamedTuple):
    """One value, or one array of values, for each parameter."""

    mass_1_det: Array  # solar masses
    mass_2_det: Array
    luminosity_distance: Array  # Gpc
    theta: Array  # colatitude on the sky
    phi: Array  # right ascension
    iota: Array
    psi: Array
    tcoal: Array  # Greenwich sidereal time, in days
    phase: Array
    chi_1: Array
    chi_2: Array

    @property
    def coordinates(self) -> tuple[Array, Array, Array]:
        """What a population and a catalogue have of a source."""
        return self.mass_1_det, self.mass_2_det, self.luminosity_distance

    @property
    def total_mass(self) -> Array:
        return self.mass_1_det + self.mass_2_det

    @property
    def delta(self) -> Array:
        return (self.mass_1_det - self.mass_2_det) / self.total_mass

    @property
    def chirp_mass(self) -> Array:
        return self.total_mass * symmetric_ratio(self.delta) ** 0.6

    def take(self, index: Array) -> Sources:
        return Sources(*(column[index] for column in self))


N_NUISANCE = 8
"""Angles, time, phase and spins: all but the masses and the distance."""

NUISANCE_RANGES = np.array([np.pi, 2 * np.pi, np.pi, np.pi, DAY_S, 2 * np.pi, 2.0, 2.0])
"""The width of each one's range, with the time in seconds as in a Fisher matrix."""


def with_nuisance(mass_1_det: Array, mass_2_det: Array, distance: Array, unit: Array) -> Sources:
    """Complete sources with isotropic angles and uniform spins, from (n, 8) uniform numbers."""
    xp = namespace(unit)
    theta, phi, iota, psi, tcoal, phase, chi_1, chi_2 = unit.T
    return Sources(
        mass_1_det,
        mass_2_det,
        distance,
        theta=xp.arccos(1 - 2 * theta),
        phi=2 * np.pi * phi,
        iota=xp.arccos(1 - 2 * iota),
        psi=np.pi * psi,
        tcoal=tcoal,
        phase=2 * np.pi * phase,
        chi_1=2 * chi_1 - 1,
        chi_2=2 * chi_2 - 1,
    )


def symmetric_ratio(delta: Array) -> Array:
    """eta = m1 m2 / M^2, from delta = (m1 - m2) / M."""
    return (1 - delta**2) / 4


def component_masses(chirp_mass: Array, delta: Array) -> tuple[Array, Array]:
    half_total = chirp_mass * symmetric_ratio(delta) ** -0.6 / 2
    return half_total * (1 + delta), half_total * (1 - delta)


def time_to_merger(log_chirp_mass: Array, frequency: Array) -> Array:
    """Seconds, for the m = 2 modes, at leading order."""
    mass_s = SOLAR_MASS_S * np.e**log_chirp_mass
    return 5 / 256 * mass_s ** (-5 / 3) * (np.pi * frequency) ** (-8 / 3)


GWFAST_PARAMETERS = (
    "Mc",
    "eta",
    "dL",
    "theta",
    "phi",
    "iota",
    "psi",
    "tcoal",
    "Phicoal",
    "chi1z",
    "chi2z",
)


def gwfast_point(sources: Sources) -> Array:
    """(n, 11) in `GWFAST_PARAMETERS`, with the time in seconds."""
    rest = sources._replace(tcoal=sources.tcoal % 1 * DAY_S)[2:]
    return np.column_stack([sources.chirp_mass, symmetric_ratio(sources.delta), *rest])


def gwfast_jacobian(sources: Sources) -> Array:
    """Multiplies a Fisher matrix in (ln Mc, delta, ln dL, ...) into one in `GWFAST_PARAMETERS`.

    It is infinite at equal masses.
    """
    slope = np.ones((len(sources.delta), len(GWFAST_PARAMETERS)))
    slope[:, :3] = 1 / np.column_stack(
        [sources.chirp_mass, -sources.delta / 2, sources.luminosity_distance]
    )
    return slope[:, :, None] * slope[:, None, :]
