from pathlib import Path

from sirenmdc.pipeline.reporting import analysts_report
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake):
    analysts_report(Path(snakemake.input[0]), Path(snakemake.output[0]).parent)
