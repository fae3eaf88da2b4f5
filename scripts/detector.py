from pathlib import Path

from sirenmdc.pipeline.runtime.jobs import job, use_device
from sirenmdc.pipeline.steps.detector import copy_cached, make_response

with job(snakemake) as config:
    if not copy_cached(config, output := Path(snakemake.output[0])):
        use_device(snakemake)
        make_response(config, output)
