from pathlib import Path

from sirenmdc.pipeline.calibrating import run_trials
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake, heavy=True) as config:
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    trials = range(int(snakemake.wildcards.first), int(snakemake.wildcards.stop))
    run_trials(config, *inputs, trials, Path(snakemake.output[0]))
