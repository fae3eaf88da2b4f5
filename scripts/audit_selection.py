from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.audit_selection import examine_selection

with job(snakemake) as config, receipt(products.audit_selection(config), snakemake.output):
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    examine_selection(config, *inputs, Path(snakemake.output[0]))
