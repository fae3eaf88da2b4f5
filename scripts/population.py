from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.population import populate

with job(snakemake) as config, discreet():
    vault = Vault(Layout(Path()).secret)
    populate(config, vault, Path(snakemake.input[0]), Path(snakemake.output[0]))
