from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.vault import Vault, discreet
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.observe import observe

with job(snakemake) as config, discreet():
    vault = Vault(Layout(Path()).secret)
    given = snakemake.input
    secrets = Path(given.drawn), Path(given.population), list(map(Path, given.snr))
    observe(config, vault, *secrets, Path(given.response), Path(snakemake.output[0]))
