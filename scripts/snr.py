from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.snr import compile_in_public, compute_snr

with job(snakemake, heavy=True) as config:
    compile_in_public(config)
    with discreet():
        vault = Vault(Layout(Path()).secret)
        shard = int(snakemake.wildcards.shard), snakemake.params.n_shards
        compute_snr(
            config, vault, Path(snakemake.input.population), *shard, Path(snakemake.output[0])
        )
