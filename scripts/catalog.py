from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.steps.catalog import make_catalog

with job(snakemake, heavy=True) as config:
    cut, output = float(snakemake.wildcards.cut), Path(snakemake.output[0])
    make_catalog(Layout(Path()).public, cut, output, Path(), **config.catalog())
