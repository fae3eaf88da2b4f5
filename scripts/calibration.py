from pathlib import Path

from sirenmdc.pipeline.calibrating import conclude_calibration
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config:
    conclude_calibration(config, list(map(Path, snakemake.input)), Path())
