from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.draw import draw

with job(snakemake) as config, discreet():
    vault = Vault(Layout(Path()).secret)
    draw(config, vault, Path(snakemake.output[0]))
