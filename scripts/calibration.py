from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.calibration import conclude_calibration

with job(snakemake) as config, receipt(products.calibration(config), snakemake.output):
    conclude_calibration(config, list(map(Path, snakemake.input)), Path())
