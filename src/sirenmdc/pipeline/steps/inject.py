"""Draw one shard of the injection campaign, and keep the injections that are found."""

from pathlib import Path

from sirenmdc.config.schema import Config
from sirenmdc.io.injections import write_injections
from sirenmdc.pipeline.steps.injections import campaign_attributes
from sirenmdc.simulate.injections import Campaign
from sirenmdc.simulate.response import Response


def campaign_of(config: Config, response: Path) -> Campaign:
    tables, count = Response.read(response), config.injections.count
    return Campaign(
        config.detectors, tables, config.snr_floor, count, config.seed, config.duty_cycles
    )


def inject(config: Config, response: Path, shard: int, n_shards: int, output: Path) -> None:
    campaign = campaign_of(config, response)
    found = map(campaign.found, campaign.blocks(shard, n_shards))
    attributes = campaign_attributes(config, response) | {"shard": f"{shard} of {n_shards}"}
    write_injections(output, found, attributes)
