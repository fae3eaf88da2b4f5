"""A universe's mergers."""

from sirenmdc.detector.source import N_NUISANCE, Sources, with_nuisance
from sirenmdc.models.population import Population
from sirenmdc.randomness import Seed, uniforms


def draw_sources(population: Population, seed: Seed, rows: range) -> Sources:
    unit = uniforms(seed, "sources", rows, 3 + N_NUISANCE)
    return with_nuisance(*population.draw(unit[:, :3]), unit[:, 3:])
