from pathlib import Path

from sirenmdc.pipeline.auditing import examine_population
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config:
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    examine_population(config, *inputs, int(snakemake.wildcards.shard), Path(snakemake.output[0]))
