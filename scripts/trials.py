from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.trials import run_trials

with job(snakemake, heavy=True) as config:
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    trials = range(int(snakemake.wildcards.first), int(snakemake.wildcards.stop))
    with receipt(products.trials(config, trials), snakemake.output):
        run_trials(config, *inputs, trials, Path(snakemake.output[0]))
