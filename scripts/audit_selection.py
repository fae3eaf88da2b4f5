from pathlib import Path

from sirenmdc.pipeline.auditing import examine_selection
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config:
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    examine_selection(config, *inputs, Path(snakemake.output[0]))
