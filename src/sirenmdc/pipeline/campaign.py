"""The injection campaign, in shards."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from sirenmdc.config.schema import Config
from sirenmdc.io.files import sha256
from sirenmdc.io.injections import injection_blocks, write_injections


def inject(config: Config, response: Path, shard: int, n_shards: int, output: Path) -> None:
    # Here, so that merging does not wait for JAX to load.
    from sirenmdc.simulate.injections import Campaign
    from sirenmdc.simulate.response import Response

    count = config.injections.count
    campaign = Campaign(
        config.detectors, Response.read(response), config.snr_floor, count, config.seed
    )
    found = map(campaign.found, campaign.blocks(shard, n_shards))
    write_injections(output, found, {"snr_floor": config.snr_floor})


def merge(config: Config, response: Path, shards: Sequence[Path], output: Path) -> None:
    attributes: dict[str, Any] = {
        "total_generated": config.injections.count,
        "snr_floor": config.snr_floor,
        "settings": {"network": config.response()["network"], "seed": config.seed},
        "inputs": {"response": sha256(response)},
    }
    write_injections(output, chain.from_iterable(map(injection_blocks, shards)), attributes)
