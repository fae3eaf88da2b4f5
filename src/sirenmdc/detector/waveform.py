"""IMRPhenomHM from ripplegw, mode by mode.

As in GWFAST, the reference frequency is 2 Hz, the azimuth is 0, and hx has the opposite sign to
ripplegw's own.
"""

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, namespace
from sirenmdc.detector.noise import F_MIN
from sirenmdc.detector.source import GPC_S, SOLAR_MASS_S
from sirenmdc.io.programs import traced_once

MODES = np.array([(2, 1), (2, 2), (3, 2), (3, 3), (4, 3), (4, 4)])
MF_MAX = 0.2
"""The waveform ends at this frequency, in units of the total mass."""
MAX_TOTAL_MASS = MF_MAX / (F_MIN * SOLAR_MASS_S)
"""Heavier binaries end below the band."""
N_FREQUENCIES = 128
BATCH = 32


def _modes(frequency: Array, intrinsic: Array) -> Array:
    # Imported here because ripplegw fixes the precision of its constants as it loads.
    with jax.ensure_compile_time_eval():
        from ripplegw.constants import MSUN
        from ripplegw.waveforms.cbc.IMRPhenomD.IMRPhenomHM import XLALSimIMRPhenomHMGethlmModes

    mass_1, mass_2, chi_1, chi_2 = intrinsic
    options = {"ModeArray": jnp.asarray(MODES, dtype=jnp.int32)}
    h_lm = XLALSimIMRPhenomHMGethlmModes(
        frequency, mass_1 * MSUN, mass_2 * MSUN, 0, 0, chi_1, 0, 0, chi_2, 0, 0, F_MIN, options
    )
    return h_lm * ((mass_1 + mass_2) * SOLAR_MASS_S) ** 2 / GPC_S


def _batch_of_modes(frequency: Array, intrinsic: Array) -> Array:
    return jax.vmap(_modes)(frequency, intrinsic)


@float64
def modes(frequency: Array, intrinsic: Array) -> Array:
    """h_lm(f) at 1 Gpc, (n, 6, frequencies), for rows of (mass_1_det, mass_2_det, chi_1, chi_2).

    Compiling takes seconds, so every caller passes `BATCH` rows of `N_FREQUENCIES`.
    """
    return traced_once(_batch_of_modes, (), frequency, intrinsic)


def harmonics(iota: Array) -> tuple[Array, Array]:
    """Real factors (..., 6) such that h+ = sum(plus h_lm) and hx = i sum(cross h_lm)."""
    xp = namespace(iota)
    cos, sin = xp.cos(iota), xp.sin(iota)

    def spin_weighted(c: Array) -> Array:
        y_lm = [
            np.sqrt(5 / 16) * sin * (1 + c),
            np.sqrt(5 / 64) * (1 + c) ** 2,
            np.sqrt(7 / 64) * (1 + c) ** 2 * (3 * c - 2),
            -np.sqrt(21 / 128) * sin * (1 + c) ** 2,
            -np.sqrt(63 / 128) * sin * (1 + c) ** 2 * (2 * c - 1),
            np.sqrt(63 / 256) * sin**2 * (1 + c) ** 2,
        ]
        return xp.stack(y_lm, axis=-1) / np.sqrt(np.pi)

    # (-1)^l Y(l, -m; iota) = Y(l, m; pi - iota)
    direct, mirrored = spin_weighted(cos), spin_weighted(-cos)
    return (direct + mirrored) / 2, (direct - mirrored) / 2
