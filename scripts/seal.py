from pathlib import Path

from sirenmdc.blinding import sealing
from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import discreet
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake) as config, discreet():
    sealing.commit(config, Layout(Path()), Path(snakemake.input[0]))
    sealing.finish(config, Layout(Path()))
