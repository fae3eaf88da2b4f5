"""Join the shards of the injection campaign."""

from collections.abc import Sequence
from itertools import chain
from math import ceil
from pathlib import Path
from typing import Any

from sirenmdc.config.schema import Config
from sirenmdc.io.files import sha256
from sirenmdc.io.injections import injection_blocks, write_injections

_SHARD_SIZE = 12_500_000


def shard_count(config: Config) -> int:
    return ceil(config.injections.count / _SHARD_SIZE)


def campaign_attributes(config: Config, response: Path) -> dict[str, Any]:
    """Return what an injections file records of how it was made."""
    return {
        "total_generated": config.injections.count,
        "snr_floor": config.snr_floor,
        "settings": config.observatory() | {"seed": config.seed},
        "inputs": {"response": sha256(response)},
    }


def merge(config: Config, response: Path, shards: Sequence[Path], output: Path) -> None:
    blocks = chain.from_iterable(map(injection_blocks, shards))
    write_injections(output, blocks, campaign_attributes(config, response))
