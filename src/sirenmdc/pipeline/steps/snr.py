"""Compute the true S/N of one shard of the secret sources, from full waveforms."""

from pathlib import Path

import numpy as np

from sirenmdc.blinding.vault import Vault
from sirenmdc.choices import Backend
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import N_NUISANCE, Sources, with_nuisance


def compile_in_public(config: Config) -> None:
    """Compile on a made-up source, before any secret is read, so that JAX may cache the result."""
    if config.snr.backend == Backend.JAX:
        mass_1, mass_2, distance = np.array([[30.0], [20.0], [1.0]])
        source = with_nuisance(mass_1, mass_2, distance, np.full((1, N_NUISANCE), 0.5))
        Engine.of(config.snr.backend, config.detectors).snr(source)


def compute_snr(
    config: Config, vault: Vault, population: Path, shard: int, n_shards: int, output: Path
) -> None:
    sources = Sources(**vault.read(population))
    rows = np.array_split(np.arange(len(sources.mass_1_det)), n_shards)[shard]
    engine = Engine.of(config.snr.backend, config.detectors)
    vault.write(output, {"snr": engine.snr(sources.take(rows))})
