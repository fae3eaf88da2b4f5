from pathlib import Path

from sirenmdc.pipeline.campaign import inject
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake, heavy=True) as config:
    shard = int(snakemake.wildcards.shard), snakemake.params.n_shards
    inject(config, Path(snakemake.input[0]), *shard, Path(snakemake.output[0]))
