"""Weighted detections that stand for one year's.

Most of the information is in rare events: the loud ones, and those at either end of the masses. A
high cut passes only the nearest. So those are drawn far more often than they occur, and weighted
down to match.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array, running_integral
from sirenmdc.config.schema import Config
from sirenmdc.detector import downtime
from sirenmdc.detector.source import N_NUISANCE, with_nuisance
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator, sobol
from sirenmdc.simulate.measurement.interface import Detections
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import Arrivals

_CANDIDATES_AN_EVENT = 16
_NEAREST, _LIGHTEST, _HEAVIEST = 1e-6, 3e-3, 1e-4
"""The smallest shares of the sources, by distance and by mass, that are still well sampled."""
_LOUD = 400.0
"""Up to this S/N, a louder event is more likely to be kept."""


def draw_detections(
    population: Population, config: Config, response: Response, cuts: Sequence[float], count: int,
    purpose: str,
) -> tuple[Detections, Array]:  # fmt: skip
    """Return about `count` detections above each cut, and the yearly rate that each stands for.

    The cuts must rise. Networks share their random numbers, which sharpens their comparison.
    """
    rng, size = generator(config.seed, "forecast", purpose), _CANDIDATES_AN_EVENT * count
    widths = np.cumsum([3, N_NUISANCE, 1, 1 + len(config.duty_cycles or ())])
    place, nuisance, noise, for_arrival = np.hsplit(sobol(rng, size, widths[-1]), widths[:-1])
    nearer, for_distance = _crowded(place[:, 0], lambda x: 1 + 0.15 / (x + _NEAREST))
    lighter, for_mass = _crowded(
        place[:, 1], lambda x: 1 + 0.5 / (x + _LIGHTEST) + 0.08 / (1 - x + _HEAVIEST)
    )
    coordinates = population.draw(np.column_stack([nearer, lighter, place[:, 2]]))
    sources, _, heard = Arrivals.of(
        with_nuisance(*coordinates, nuisance), population, config, for_arrival
    )
    snr = response.surrogate.snr(config.detectors, sources, heard) + ndtri(noise[:, 0])
    weight = population.yearly_count() / (size * for_distance * for_mass)

    order = np.argsort(coordinates[1] / (1 + population.cosmology.redshift(coordinates[2])))
    lighter_secondary = np.empty(size)
    lighter_secondary[order] = np.cumsum(weight[order]) / weight.sum()
    rarity = 0.3 / (lighter_secondary + _LIGHTEST) + 0.3 / np.sqrt(1 - lighter + _HEAVIEST)
    merit, chance = weight * (1 + rarity) * np.minimum(snr, _LOUD), np.zeros(size)
    for cut in cuts:
        is_above = snr > cut
        chance[is_above] = np.minimum(count * merit[is_above] / merit[is_above].sum(), 1)
    rows = np.flatnonzero(rng.random(size) < chance)
    unit = rng.uniform(1e-12, 1, (len(rows), 6))
    detections = Detections(sources.take(rows), snr[rows], unit, downtime.take(heard, rows))
    return detections, weight[rows] / chance[rows]


def _crowded(unit: Array, shape: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Turn uniform numbers into ones with a density of this shape. Return that density too."""
    grid = (1 - np.cos(np.linspace(0, np.pi, 2**14))) / 2
    area = running_integral(shape(grid), grid)
    numbers = np.interp(unit * area[-1], area, grid)
    return numbers, shape(numbers) / area[-1]
