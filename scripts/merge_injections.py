from pathlib import Path

from sirenmdc.pipeline.campaign import merge
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config:
    shards = list(map(Path, snakemake.input.shards))
    merge(config, Path(snakemake.input.response), shards, Path(snakemake.output[0]))
