import sys
from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.submission import freeze
from sirenmdc.pipeline.runtime.jobs import job

with job(snakemake):
    fits = {str(name): Path(name) for name in [*snakemake.input.fits, *snakemake.input.entries]}
    bench = map(Path, snakemake.input.bench)
    submission_id = freeze(Layout(Path()).public, fits, Path(snakemake.output[0]), *bench)
    print(f"Frozen as submission {submission_id}", file=sys.stderr)
