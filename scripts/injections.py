from pathlib import Path

from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.injections import merge

with job(snakemake) as config:
    shards = list(map(Path, snakemake.input.shards))
    merge(config, Path(snakemake.input.response), shards, Path(snakemake.output[0]))
