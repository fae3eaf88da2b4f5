"""The prior of an event's posterior samples, per unit detector-frame masses and distance.

The study's is flat in the masses and goes as dL^2. Under it a faint event's samples spread to
distances and mass ratios that no population has, and few are left to count. A faint event's prior
is therefore loosely shaped like the public GWTC-3 population. A fit divides either prior out.
"""

from sirenmdc.arrays import Array, Scalar, namespace

FAINT_BELOW = 50.0
"""In observed S/N."""
MAX_DISTANCE = 1e5
"""Gpc: the prior's bound, as in the study."""
_EDGE, _STEEPNESS, _FLOOR = 6.0, 8, 0.01


def log_prior(mass_1_det: Array, mass_2_det: Array, distance: Array, snr: Scalar) -> Array:
    xp = namespace(mass_1_det, snr)
    stretch = 0.78 * xp.log(1 + distance / 4.6)  # about ln(1 + z)
    mass_1, mass_2 = xp.log(mass_1_det) - stretch, xp.log(mass_2_det) - stretch
    # The floor leaves samples for a universe with lighter black holes than ours.
    edge = xp.log(_FLOOR + 1 / (1 + xp.exp(_STEEPNESS * (xp.log(_EDGE) - mass_2))))
    shape = edge - 3.5 * mass_1 + 0.5 * mass_2 - 6 * stretch
    return 2 * xp.log(distance) + xp.where(snr < FAINT_BELOW, shape, 0)
