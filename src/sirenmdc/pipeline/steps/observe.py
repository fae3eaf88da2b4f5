"""Detect and measure the secret sources."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from sirenmdc.blinding.fiducial import source_ceiling
from sirenmdc.blinding.truth import Truth
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.io.files import sha256
from sirenmdc.models.curves import curves_at
from sirenmdc.models.population import Population
from sirenmdc.simulate import observations
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import Arrivals


def observe(
    config: Config, vault: Vault, drawn: Path, population: Path, snr_shards: Sequence[Path],
    response_file: Path, output: Path,
) -> None:  # fmt: skip
    """Prepare the two files that sealing commits: the observations and the truth."""
    values = {name: float(value) for name, value in vault.read(drawn).items()}
    count = int(values.pop("source_count"))
    arrivals = Arrivals.from_columns(vault.read(population)).take(slice(count))
    snr = np.concatenate([vault.read(shard)["snr"] for shard in snr_shards])[:count]
    response, seed = Response.read(response_file), vault.seed(config)
    engine = Engine.of(config.snr.backend, config.detectors)
    observed, rows = observations.observe(
        arrivals.sources, snr, config.snr_floor, config.pe.model, engine, response, seed,
        arrivals.heard,
    )  # fmt: skip
    inputs, public = {"response": sha256(response_file)}, BytesIO()
    observed.write(public, {"settings": config.generation(), "inputs": inputs})
    model = config.fiducial.simulated
    redshift = Population.at(values, model).cosmology.redshift(arrivals.true_distance)
    columns = arrivals.columns() | {"redshift": redshift, "snr": snr}
    table = {k: v if v.dtype == bool else v.astype(np.float32) for k, v in columns.items()}
    table["public_row"] = np.full(count, -1, np.int32)
    table["public_row"][rows] = np.arange(len(rows))
    curves = {} if model.is_built_in else curves_at(values, model)
    truth = Truth(values, count, seed, vault.seed(config, "salt"), table, curves)
    files = {
        "observations": public.getvalue(),
        "truth": truth.to_bytes(source_ceiling(config)),
    }
    vault.write(output, {name: np.frombuffer(data, np.uint8) for name, data in files.items()})
