"""Events and injections in memory, and what makes them sound."""

from collections.abc import Iterable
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


class Events(NamedTuple):
    """Event i owns the samples `offsets[i]:offsets[i + 1]`."""

    samples: Draws
    offsets: Array
    observing_time_yr: float
    snr_cut: float
    challenge_id: str = ""

    def part(self, first: int, stop: int) -> "Events":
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
    # Beyond 20 Gpc, 1 + z is about (dL / 7 Gpc)^0.88. Few mergers are below a solar mass.
    step = max(1, len(draws.log_density) // 1000)
    _, mass, distance, _ = (column[::step] for column in draws)
    if not fault and (far := (distance > 20) & (mass < (distance / 7) ** 0.88)).mean() > 0.5:
        row = int(far.argmax())
        return row * step, f"a distance of {distance[row]:.4g} Gpc, which must be in Mpc"
    return fault
