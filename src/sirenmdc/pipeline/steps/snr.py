"""Compute the true S/N of one shard of the secret sources, from full waveforms."""

from pathlib import Path

import numpy as np

from sirenmdc.blinding.vault import Vault
from sirenmdc.choices import Backend
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.downtime import who_heard
from sirenmdc.detector.source import N_NUISANCE, with_nuisance
from sirenmdc.simulate.sources import Arrivals


def compile_in_public(config: Config) -> None:
    """Compile on a made-up source, before any secret is read, so that JAX may cache the result."""
    if config.snr.backend == Backend.JAX:
        mass_1, mass_2, distance = np.array([[30.0], [20.0], [1.0]])
        source = with_nuisance(mass_1, mass_2, distance, np.full((1, N_NUISANCE), 0.5))
        heard = who_heard(config.duty_cycles, np.zeros((1, len(config.detectors))))
        Engine.of(config.snr.backend, config.detectors).snr(source, heard)


def compute_snr(
    config: Config, vault: Vault, population: Path, shard: int, n_shards: int, output: Path
) -> None:
    every = Arrivals.from_columns(vault.read(population))
    some = every.take(np.array_split(np.arange(len(every.sources.phase)), n_shards)[shard])
    engine = Engine.of(config.snr.backend, config.detectors)
    vault.write(output, {"snr": engine.snr(some.sources, some.heard)})
