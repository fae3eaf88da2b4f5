"""Draw the secret hyperparameters and the number of sources, and lock the settings."""

from pathlib import Path

from sirenmdc.blinding.fiducial import DrawRanges, draw_fiducial, source_ceiling
from sirenmdc.blinding.sealing import locked_settings
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator


def draw(config: Config, vault: Vault, output: Path) -> None:
    if not vault.exists:
        bounds, deviations = DrawRanges.of(config.fiducial, config.bounds)
        ranges = {"priors": bounds, "draw_bounds": bounds, "draw_deviations": deviations}
        vault.create({"locked": locked_settings(config)} | ranges)
    rng = generator(vault.seed(config), "fiducial")
    # The priors of the first attempt: those of the config are free to change.
    try:
        values = draw_fiducial(config.fiducial, vault.settings()["priors"], rng)
    except UserError:
        vault.destroy()  # Nothing was drawn, so nothing is locked.
        raise
    population = Population.at(values, config.fiducial.simulated)
    count = rng.poisson(population.yearly_count() * config.observing_time_yr)
    vault.write(output, values | {"source_count": min(count, source_ceiling(config))})
