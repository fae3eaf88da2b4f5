from pathlib import Path

from sirenmdc.pipeline.runtime import products
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.steps.audit_population import examine_population

with job(snakemake) as config:
    inputs = Path(snakemake.input.response), Path(snakemake.input.injections)
    shard = int(snakemake.wildcards.shard)
    with receipt(products.audit_population(config, shard), snakemake.output):
        examine_population(config, *inputs, shard, Path(snakemake.output[0]))
