"""A universe's mergers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array
from sirenmdc.config.schema import Config
from sirenmdc.detector import downtime
from sirenmdc.detector.source import N_NUISANCE, Sources, with_nuisance
from sirenmdc.models.lensing import log_magnification
from sirenmdc.models.population import Population
from sirenmdc.randomness import Seed, uniforms


def draw_sources(population: Population, seed: Seed, rows: range) -> Sources:
    unit = uniforms(seed, "sources", rows, 3 + N_NUISANCE)
    return with_nuisance(*population.draw(unit[:, :3]), unit[:, 3:])


class Arrivals(NamedTuple):
    """Mergers as they reach the Earth: magnified, and while some interferometers are down."""

    sources: Sources  # at their apparent distances
    magnification: Array | None = None  # None without lensing
    heard: Array | None = None  # as in `downtime.py`

    @classmethod
    def draw(cls, population: Population, config: Config, seed: Seed, rows: range) -> Arrivals:
        """Neither lensing nor downtime changes which mergers a seed gives."""
        unit = uniforms(seed, "arrivals", rows, 1 + len(config.duty_cycles or ()))
        return cls.of(draw_sources(population, seed, rows), population, config, unit)

    @classmethod
    def of(cls, sources: Sources, population: Population, config: Config, unit: Array) -> Arrivals:
        """From a uniform number for each source's magnification, and one for each duty cycle."""
        heard = downtime.who_heard(config.duty_cycles, unit[:, 1:])
        if not config.lensing:
            return cls(sources, None, heard)
        z = population.cosmology.redshift(sources.luminosity_distance)
        magnification = np.exp(log_magnification(z, ndtri(unit[:, 0]), config.lensing_scale))
        apparent = sources.luminosity_distance / np.sqrt(magnification)
        return cls(sources._replace(luminosity_distance=apparent), magnification, heard)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array]) -> Arrivals:
        sources = Sources(*(columns[name] for name in Sources._fields))
        return cls(sources, *map(columns.get, cls._fields[1:]))

    def columns(self) -> dict[str, Array]:
        """Return the arrays by name, less those that are None."""
        others = zip(self._fields[1:], self[1:], strict=True)
        return self.sources._asdict() | {name: one for name, one in others if one is not None}

    def take(self, rows: Array) -> Arrivals:
        return self.from_columns({name: one[rows] for name, one in self.columns().items()})

    @property
    def true_distance(self) -> Array:
        apparent = self.sources.luminosity_distance
        return apparent if self.magnification is None else apparent * np.sqrt(self.magnification)
