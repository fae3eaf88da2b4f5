from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.sample import sample_shard

with job(snakemake, heavy=True) as config:
    cut, shard = float(snakemake.wildcards.cut), int(snakemake.wildcards.shard)
    sample_shard(config, Layout(Path()), cut, shard, snakemake.params.n_shards)
