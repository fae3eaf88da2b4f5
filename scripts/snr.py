from pathlib import Path

from sirenmdc.blinding import stages
from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake, heavy=True) as config, discreet():
    vault = Vault(Layout(Path()).secret)
    shard = int(snakemake.wildcards.shard), snakemake.params.n_shards
    stages.compute_snr(config, vault, Path(snakemake.input[0]), *shard, Path(snakemake.output[0]))
