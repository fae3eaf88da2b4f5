"""The parts of a measured noise curve that are a filter's doing, and not the detector's.

A filter lowers the signal with the noise, so where it makes the curve dip the detector is no more
sensitive. Left in, such a dip would dominate the S/N. The curve is judged against its running
median, which follows any slope and passes over narrow lines.
"""

import numpy as np

from sirenmdc.arrays import Array

_STEP = 0.01
"""Of the even grid in ln f on which medians are taken."""
_NARROW, _WIDE = 25, 100
"""The half widths of the two running medians, in steps: factors of 1.3 and 2.7 in frequency."""
_NARROW_DEPTH, _WIDE_DEPTH, _ROLL_OFF_DEPTH = np.log([2.0, 8.0, 4.0])
"""In ln ASD. Of real dips only the arms' resonances, at several kHz, are as deep."""
_SEISMIC_WALL_BELOW_HZ, _SHOT_NOISE_ABOVE_HZ = 30.0, 200.0


def without_artefacts(frequency: Array, log_asd: Array) -> Array:
    """Return the indices of the points to keep, of a finely sampled curve.

    The roll-offs at both ends and the narrow dips are left out. A wide dip cannot be bridged, and
    raises a ValueError.
    """
    floor = _running_median(frequency, log_asd, _NARROW, "edge")
    kept = np.arange(_start(frequency, floor), _stop(frequency, log_asd, floor))
    frequency, log_asd = frequency[kept], log_asd[kept]

    depth = _running_median(frequency, log_asd, _NARROW, "reflect") - log_asd
    # A dip's flanks go with it, as far out as they lie 2% below the median.
    is_low = depth > 0.02
    stretch = np.cumsum(~is_low)
    is_sound = ~(is_low & np.isin(stretch, stretch[depth > _NARROW_DEPTH]))
    frequency, log_asd = frequency[is_sound], log_asd[is_sound]

    depth = _running_median(frequency, log_asd, _WIDE, "edge") - log_asd
    if depth.max() > _WIDE_DEPTH:
        raise ValueError(
            f"near {frequency[depth.argmax()]:.4g} Hz the curve dips {np.exp(depth.max()):.2g} "
            "times below its surroundings, as no detector's does; remove those rows"
        )
    return kept[is_sound]


def _start(frequency: Array, floor: Array) -> int:
    """Return the top of the seismic wall if a high-pass filter makes the curve fall before it."""
    before, after = np.minimum.accumulate(floor), np.minimum.accumulate(floor[::-1])[::-1]
    height = (floor - np.maximum(before, after)) * (frequency < _SEISMIC_WALL_BELOW_HZ)
    return int(height.argmax()) if height.max() > _ROLL_OFF_DEPTH else 0


def _stop(frequency: Array, log_asd: Array, floor: Array) -> int:
    """Return the end of the shot noise's rise if an anti-aliasing filter makes the curve fall."""
    high = np.flatnonzero(frequency > _SHOT_NOISE_ABOVE_HZ)
    if not len(high) or (top := floor[high].max()) - log_asd[-1] < _ROLL_OFF_DEPTH:
        return len(frequency)
    # Lines on the roll-off can reach the top again, so the median must still be near it.
    last = high[(log_asd[high] >= top - 0.05) & (floor[high] >= top - 0.5)].max(initial=high[0])
    has_only_fallen = floor[high[0]] == top and frequency[last] < 1.25 * _SHOT_NOISE_ABOVE_HZ
    return len(frequency) if has_only_fallen else int(last) + 1


def _running_median(frequency: Array, values: Array, half_width: int, ends: str) -> Array:
    """Return the median around each point, with the curve continued as `numpy.pad` does `ends`."""
    log_f = np.log(frequency)
    grid = np.linspace(log_f[0], log_f[-1], int((log_f[-1] - log_f[0]) / _STEP) + 2)
    padded = np.pad(np.interp(grid, log_f, values), half_width, ends)  # type: ignore[call-overload]
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * half_width + 1)
    return np.interp(log_f, grid, np.median(windows, axis=1))
