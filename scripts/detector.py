from pathlib import Path

from sirenmdc.detector.backends import Engine
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.simulate.response import Response

with job(snakemake, heavy=True) as config:
    response = Response.build(Engine.of(config.snr.backend, config.detectors), config.pe.model)
    response.write(Path(snakemake.output[0]), {"settings": config.response()})
