from pathlib import Path

from sirenmdc.config.fits import FitName
from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.staleness import restore
from sirenmdc.pipeline.steps.fit import fit_files

with job(snakemake, heavy=True) as config:
    inputs = Path(snakemake.input.events), Path(snakemake.input.injections)
    output, variant = Path(snakemake.output[0]), snakemake.wildcards.variant[1:] or None
    settings = config.of_fit(snakemake.wildcards.method, variant)
    options = config.memory_gb, Path("fits/.searches")
    name = FitName(float(snakemake.wildcards.cut), snakemake.wildcards.method, variant)
    if not restore(products.fit(config, name)):
        with fit_files(*inputs, settings, output, variant, *options) as posterior:
            posterior.write(output)
