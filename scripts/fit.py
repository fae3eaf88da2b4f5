from pathlib import Path

from sirenmdc.pipeline.fitting import fit_files
from sirenmdc.pipeline.jobs import job

with job(snakemake) as config:
    inputs = Path(snakemake.input.events), Path(snakemake.input.injections)
    fit_files(*inputs, snakemake.wildcards.method, config).write(Path(snakemake.output[0]))
