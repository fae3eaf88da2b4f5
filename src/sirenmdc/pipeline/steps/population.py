"""Draw the secret universe's sources.

There are always as many as the public ceiling, so that neither a file's size nor a job's duration
tells the true count. `observe` drops the surplus.
"""

from pathlib import Path

from sirenmdc.blinding.fiducial import source_ceiling
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.models.population import Population
from sirenmdc.simulate.sources import Arrivals


def populate(config: Config, vault: Vault, drawn: Path, output: Path) -> None:
    population = Population.at(vault.read(drawn), config.fiducial.simulated)
    rows = range(source_ceiling(config))
    vault.write(output, Arrivals.draw(population, config, vault.seed(config), rows).columns())
