"""The secret stages before sealing. Each reads and writes the vault alone.

They always work on as many sources as the public ceiling, so that neither a file's size nor a
job's duration tells the true count. `observe` drops the surplus.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from sirenmdc.blinding.fiducial import DrawRanges, draw_fiducial, source_ceiling
from sirenmdc.blinding.sealing import locked_settings
from sirenmdc.blinding.truth import Truth
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.errors import UserError
from sirenmdc.io.files import sha256
from sirenmdc.models.curves import curves_at
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate import observations
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import draw_sources


def draw(config: Config, vault: Vault, output: Path) -> None:
    if not vault.exists:
        bounds, deviations = DrawRanges.of(config.fiducial, config.bounds)
        ranges = {"priors": bounds, "draw_bounds": bounds, "draw_deviations": deviations}
        vault.create({"locked": locked_settings(config)} | ranges)
    rng = generator(_secret(config, vault, "seed"), "fiducial")
    # The priors of the first attempt: those of the config are free to change.
    try:
        values = draw_fiducial(config.fiducial, vault.settings()["priors"], rng)
    except UserError:
        vault.destroy()  # Nothing was drawn, so nothing is locked.
        raise
    population = Population.at(values, config.fiducial.simulated)
    count = rng.poisson(population.yearly_count() * config.observing_time_yr)
    vault.write(output, values | {"source_count": min(count, source_ceiling(config))})


def populate(config: Config, vault: Vault, drawn: Path, output: Path) -> None:
    population = Population.at(vault.read(drawn), config.fiducial.simulated)
    rows = range(source_ceiling(config))
    vault.write(output, draw_sources(population, _secret(config, vault, "seed"), rows)._asdict())


def compute_snr(
    config: Config, vault: Vault, population: Path, shard: int, n_shards: int, output: Path
) -> None:
    rows = np.array_split(np.arange(source_ceiling(config)), n_shards)[shard]
    sources = Sources(**vault.read(population)).take(rows)
    vault.write(output, {"snr": Engine.of(config.snr.backend, config.detectors).snr(sources)})


def observe(
    config: Config, vault: Vault, drawn: Path, population: Path, snr_shards: Sequence[Path],
    response_file: Path, output: Path,
) -> None:  # fmt: skip
    """Prepare the two files that sealing commits: the observations and the truth."""
    values = {name: float(value) for name, value in vault.read(drawn).items()}
    count = int(values.pop("source_count"))
    sources = Sources(**vault.read(population)).take(slice(count))
    snr = np.concatenate([vault.read(shard)["snr"] for shard in snr_shards])[:count]
    response, seed = Response.read(response_file), _secret(config, vault, "seed")
    engine = Engine.of(config.snr.backend, config.detectors)
    observed, rows = observations.observe(
        sources, snr, config.snr_floor, config.pe.model, engine, response, seed
    )
    inputs, public = {"response": sha256(response_file)}, BytesIO()
    observed.write(public, {"settings": config.generation(), "inputs": inputs})
    model = config.fiducial.simulated
    redshift = Population.at(values, model).cosmology.redshift(sources.luminosity_distance)
    columns = sources._asdict() | {"redshift": redshift, "snr": snr}
    table = {name: column.astype(np.float32) for name, column in columns.items()}
    table["public_row"] = np.full(count, -1, np.int32)
    table["public_row"][rows] = np.arange(len(rows))
    curves = {} if model.is_built_in else curves_at(values, model)
    truth = Truth(values, count, seed, _secret(config, vault, "salt"), table, curves)
    files = {
        "observations": public.getvalue(),
        "truth": truth.to_bytes(source_ceiling(config)),
    }
    vault.write(output, {name: np.frombuffer(data, np.uint8) for name, data in files.items()})


def _secret(config: Config, vault: Vault, purpose: str) -> bytes:
    """From the operating system; for an open challenge, from the public seed."""
    return vault.derive(purpose) if config.blind else generator(config.seed, purpose).bytes(32)
