from pathlib import Path

import numba

from sirenmdc.pipeline.fitting import fit_files
from sirenmdc.pipeline.jobs import job

with job(snakemake) as config:
    numba.set_num_threads(min(snakemake.threads, numba.get_num_threads()))
    inputs = Path(snakemake.input.events), Path(snakemake.input.injections)
    fit_files(*inputs, snakemake.wildcards.method, config).write(Path(snakemake.output[0]))
