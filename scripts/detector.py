from pathlib import Path

from sirenmdc.pipeline.jobs import job
from sirenmdc.simulate.response import Response

with job(snakemake) as config:
    Response.build(config.network).write(Path(snakemake.output[0]))
