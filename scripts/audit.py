from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.audit import conclude_audit

with job(snakemake) as config, receipt(products.audit(config), snakemake.output):
    populations = list(map(Path, snakemake.input.populations))
    conclude_audit(config, populations, Path(snakemake.input.selection), Path())
