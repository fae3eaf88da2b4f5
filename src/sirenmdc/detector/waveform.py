"""IMRPhenomHM from ripplegw, mode by mode.

As in GWFAST, the reference frequency is 2 Hz, the azimuth is 0, and hx has the opposite sign to
ripplegw's own.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, in_batches, namespace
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
RUN, _RUNS, _POLAR_BATCH = 16, 12, 8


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


@float64
def polar_modes(frequency: Array, mode: Array, intrinsic: Array) -> tuple[Array, Array]:
    """Return the modulus of h_lm(f) at 1 Gpc and its unwrapped argument, (source, point).

    They are those of `modes`, for any number of sources. Each point is a frequency and a row of
    `MODES`, and the points come in runs of `RUN` that share a mode. The work is cut into pieces of
    one shape, which is compiled only once.
    """
    pieces = -(-len(mode) // (_RUNS * RUN))
    points = np.hstack(
        [np.resize(mode[::RUN], (pieces, _RUNS)), np.resize(frequency, (pieces, _RUNS * RUN))]
    )
    rows = np.hstack([np.repeat(intrinsic, pieces, axis=0), np.tile(points, (len(intrinsic), 1))])
    with jax.default_device(jax.devices("cpu")[0]):  # The pieces are too small for a GPU.
        parts = in_batches(partial(traced_once, _batch_of_polar_modes, ()), rows, _POLAR_BATCH)
    modulus, argument = parts.swapaxes(0, 1).reshape(2, len(intrinsic), -1)[..., : len(mode)]
    return modulus, argument


def _batch_of_polar_modes(rows: Array) -> Array:
    return jax.vmap(_polar_modes)(rows)


def _polar_modes(row: Array) -> Array:
    """ripplegw gives only the complex modes, so this calls the parts that it makes them from."""
    with jax.ensure_compile_time_eval():
        from ripplegw.constants import MSUN, MTSUN
        from ripplegw.waveforms.cbc.IMRPhenomD import IMRPhenomD, IMRPhenomD_utils, IMRPhenomHM

    intrinsic, mode, frequency = jnp.split(row, [4, 4 + _RUNS])
    mass_1, mass_2, chi_1, chi_2 = intrinsic
    mass_s = (mass_1 + mass_2) * MTSUN
    binary = IMRPhenomHM.init_PhenomHM_Storage(
        {}, mass_1 * MSUN, mass_2 * MSUN, 0, 0, chi_1, 0, 0, chi_2, frequency, 0, F_MIN, 0,
        jnp.asarray(MODES, dtype=jnp.int32),
    )  # fmt: skip
    fits = IMRPhenomD_utils.get_coeffs(intrinsic)
    ringdown = binary["Mf_RD_22_PhenomD"] / mass_s, binary["Mf_DM_22_PhenomD"] / mass_s
    joins = IMRPhenomD_utils.get_transition_frequencies_from_fRD_fdamp(
        intrinsic, fits[5], fits[6], *ringdown
    )
    binary |= {
        "_theta": intrinsic,
        "_M_s": mass_s,
        "_PhenomD_coeffs": fits,
        "_PhenomD_transition_freqs": joins,
    }
    # The time is counted from the amplitude's peak, and the orbital phase from F_MIN.
    peak_time = jax.grad(IMRPhenomD.get_IIb_raw_phase)(
        joins[3] * mass_s, intrinsic, fits, *ringdown
    )
    orbital_phase = IMRPhenomD.Phase(F_MIN, intrinsic, fits, joins) / 2

    def one_mode(frequency: Array, ell: Array, m: Array) -> tuple[Array, Array]:
        modulus = IMRPhenomHM.IMRPhenomHMAmplitude(frequency * mass_s, binary, ell, m)
        lag = IMRPhenomHM.IMRPhenomHMPhase(frequency * mass_s, binary, ell, m)
        argument = peak_time * (frequency - F_MIN) * mass_s + m * orbital_phase - lag
        return modulus * ((mass_1 + mass_2) * SOLAR_MASS_S) ** 2 / GPC_S, argument

    ell, m = jnp.asarray(MODES)[mode.astype(int)].T
    return jnp.stack(jax.vmap(one_mode)(frequency.reshape(_RUNS, RUN), ell, m))


def spin_weighted(cos: Array, sin: Array) -> tuple[Array, ...]:
    """Return sqrt(pi) times the harmonic of spin weight -2 of each mode, at an inclination."""
    return (
        np.sqrt(5 / 16) * sin * (1 + cos),
        np.sqrt(5 / 64) * (1 + cos) ** 2,
        np.sqrt(7 / 64) * (1 + cos) ** 2 * (3 * cos - 2),
        -np.sqrt(21 / 128) * sin * (1 + cos) ** 2,
        -np.sqrt(63 / 128) * sin * (1 + cos) ** 2 * (2 * cos - 1),
        np.sqrt(63 / 256) * sin**2 * (1 + cos) ** 2,
    )


def harmonics(iota: Array) -> tuple[Array, Array]:
    """Real factors (..., 6) such that h+ = sum(plus h_lm) and hx = i sum(cross h_lm)."""
    xp = namespace(iota)
    cos, sin = xp.cos(iota), xp.sin(iota)
    # (-1)^l Y(l, -m; iota) = Y(l, m; pi - iota)
    direct, mirrored = (
        xp.stack(spin_weighted(c, sin), axis=-1) / np.sqrt(np.pi) for c in (cos, -cos)
    )
    return (direct + mirrored) / 2, (direct - mirrored) / 2
