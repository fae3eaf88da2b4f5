from pathlib import Path

from sirenmdc.pipeline.auditing import conclude_audit
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config:
    populations = list(map(Path, snakemake.input.populations))
    conclude_audit(config, populations, Path(snakemake.input.selection), Path())
