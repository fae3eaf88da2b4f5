"""An open challenge in memory, made by the same code as a sealed one."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.errors import UserError
from sirenmdc.io.catalogs import Draws, Events
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate.observations import observe
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import Arrivals


class Universe(NamedTuple):
    """The events above the lowest cut, and the sources behind them."""

    events: Events
    observed_snr: Array
    arrivals: Arrivals
    others: dict[str, Array]  # (event, sample) of any other parameters that the model samples


def within_reach(fast_snr: Array, cut: float) -> Array:
    """Where a full waveform and the noise could lift the surrogate's S/N over the cut."""
    return fast_snr > 0.75 * (cut - 5)


def simulate(population: Population, config: Config, response: Response, index: int) -> Universe:
    rng, cut = generator(config.seed, "universe", index), config.snr_cuts[0]
    engine, seed = Engine.of(config.snr.backend, config.detectors), rng.bytes(32)
    count = rng.poisson(population.yearly_count() * config.observing_time_yr)
    arrivals = Arrivals.draw(population, config, seed, range(count))
    fast_snr = response.surrogate.snr(engine.network, arrivals.sources, arrivals.heard)
    sources, _, heard = arrivals = arrivals.take(within_reach(fast_snr, cut))
    if len(sources.phase) == 0:
        raise UserError("a universe has no events; raise observing_time_yr")
    observations, rows = observe(
        sources, engine.snr(sources, heard), cut, config.pe.model, engine, response, seed, heard
    )
    size, stream = config.pe.samples, int(rng.integers(2**62))
    samples = np.empty((len(Draws._fields), len(rows), size), np.float32)
    others: dict[str, Array] = defaultdict(lambda: np.empty((len(rows), size), np.float32))
    for row, one in enumerate(observations.draw(range(len(rows)), size, stream, config.pe.sampler)):
        samples[:, row] = one.draws
        for name, values in one.others.items():
            others[name][row] = values
    draws, offsets = Draws(*samples.reshape(len(samples), -1)), np.arange(len(rows) + 1) * size
    events = Events(draws, offsets, config.observing_time_yr, cut, "", config.applied_lensing_scale)
    return Universe(events, observations.measurements.snr, arrivals.take(rows), dict(others))
