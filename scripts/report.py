from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.report import analysts_report

with job(snakemake), receipt(products.report(), snakemake.output):
    analysts_report(Path(snakemake.input[0]), Path(snakemake.output[0]).parent)
