from pathlib import Path

from sirenmdc.pipeline.jobs import job
from sirenmdc.pipeline.reporting import analysts_report

with job(snakemake):
    analysts_report(Path(snakemake.input[0]), Path(snakemake.output[0]).parent)
