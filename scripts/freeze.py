from pathlib import Path

from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.freeze import make_submission

with job(snakemake):
    bench = next(map(Path, snakemake.input.bench), None)
    posteriors = [*snakemake.input.fits, *snakemake.input.entries]
    make_submission(posteriors, bench, Path(snakemake.output[0]))
