from pathlib import Path

from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.inject import inject

with job(snakemake, heavy=True) as config:
    shard = int(snakemake.wildcards.shard), snakemake.params.n_shards
    inject(config, Path(snakemake.input[0]), *shard, Path(snakemake.output[0]))
