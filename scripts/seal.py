from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import discreet
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.seal import seal

with job(snakemake) as config, discreet():
    seal(config, Layout(Path()), Path(snakemake.input[0]))
