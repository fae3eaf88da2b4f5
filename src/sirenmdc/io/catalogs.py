"""Events and injections in memory, and what makes them sound."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError

COORDINATES = ("mass_1_det", "mass_2_det", "luminosity_distance")


class Draws(NamedTuple):
    """Points, and the log of the density that they were drawn under, per solar mass^2 and Gpc."""

    mass_1_det: Array
    mass_2_det: Array
    luminosity_distance: Array
    log_density: Array

    @property
    def coordinates(self) -> tuple[Array, Array, Array]:
        return self.mass_1_det, self.mass_2_det, self.luminosity_distance


class Samples(NamedTuple):
    """One event's posterior samples."""

    draws: Draws
    others: Mapping[str, Array] = {}  # of any other parameters, by their names in `Sources`


class Events(NamedTuple):
    """Event i owns the samples `offsets[i]:offsets[i + 1]`."""

    samples: Draws
    offsets: Array
    observing_time_yr: float
    snr_cut: float
    challenge_id: str = ""
    lensing_scale: float = 0.0  # of `models/lensing.py`; above 0, the distances are apparent ones

    def part(self, first: int, stop: int) -> Events:
        start, end = self.offsets[first], self.offsets[stop]
        samples = Draws(*(column[start:end] for column in self.samples))
        return self._replace(samples=samples, offsets=self.offsets[first : stop + 1] - start)


class Injections(NamedTuple):
    found: Draws
    total_generated: float
    observing_time_yr: float = np.nan  # that they were spread over, if they are of real detectors


def observing_time(of_events: float, injections: Injections) -> float:
    """Real injections count the time that their detectors were off, so theirs is the one to use."""
    for time in injections.observing_time_yr, of_events:
        if not np.isnan(time):
            return time
    raise UserError(
        "neither the events nor the injections have an observing time; "
        "import either with --observing-time"
    )


def check_cut(cut: float, floor: float, observed_snr: Array) -> None:
    if not cut >= floor:
        raise UserError(f"the S/N cut {cut:g} is below the floor, {floor:g}; raise the cut")
    if not np.any(observed_snr > cut):
        raise UserError(f"no event passes S/N {cut:g}, so its catalogue is empty; lower the cut")


def first_fault(draws: Draws) -> tuple[int, str] | None:
    """The first row that cannot be, and what it has."""

    def checks() -> Iterable[tuple[str, Array]]:
        for name, values in zip(COORDINATES, draws, strict=False):
            yield f"a {name} that is not a positive number", (values > 0) & (values < np.inf)
        yield "a log density that is not finite", np.isfinite(draws.log_density)
        yield "mass_2_det above mass_1_det", draws.mass_2_det <= draws.mass_1_det

    fault = next(((int(good.argmin()), cause) for cause, good in checks() if not good.all()), None)
    step = max(1, len(draws.log_density) // 1000)
    _, mass, distance, _ = (column[::step] for column in draws)
    if not fault and (far := _is_too_far(mass, distance)).mean() > 0.5:
        row = int(far.argmax())
        return row * step, f"a distance of {distance[row]:.4g} Gpc, which must be in Mpc"
    return fault


def _is_too_far(mass_2_det: Array, distance: Array, lightest: Array = 1.0) -> Array:
    """Say where a distance in Gpc implies a source-frame mass below that of nearly all mergers.

    Beyond 20 Gpc, 1 + z is about (dL / 7 Gpc)^0.88.
    """
    return (distance > 20) & (mass_2_det < lightest * (distance / 7) ** 0.88)


def seem_in_mpc(mass_2_det: Array, distance: Array) -> bool:
    """Say whether most of these distances, stated to be in Gpc, make sense only in Mpc.

    Beyond 200 Gpc (z = 18) even three solar masses are too light, and beyond 2,500 (z = 190) any.
    """
    lightest = np.where(distance > 200, 3.0, 1.0)
    return bool(np.mean(_is_too_far(mass_2_det, distance, lightest) | (distance > 2500)) > 0.5)


def seem_in_gpc(mass_1_det: Array, distance: Array) -> bool:
    """Say whether most of these distances, converted from Mpc to Gpc, were in Gpc already.

    At the measured rates, neutron stars merge within 10 Mpc, and black holes within 50 Mpc, about
    once a century or less.
    """
    return bool(np.mean(distance < np.where(mass_1_det > 5, 0.05, 0.01)) > 0.5)
