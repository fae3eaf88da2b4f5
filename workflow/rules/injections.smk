from sirenmdc.pipeline.steps.injections import shard_count

INJECTION_SHARDS = shard_count(settings)


rule inject:
    input:
        **made_from(response="detector/response.h5"),
    output:
        temp("injections/shard-{shard}.h5"),
    params:
        n_shards=INJECTION_SHARDS,
    resources:
        **asks(lambda _: NEEDS.inject(INJECTION_SHARDS)),
    conda:
        environment("inject")
    script:
        "../../scripts/inject.py"


rule injections:
    input:
        **made_from(
            response="detector/response.h5",
            shards=expand("injections/shard-{shard}.h5", shard=range(INJECTION_SHARDS)),
        ),
    output:
        "injections/injections.h5",
    resources:
        **asks(lambda _: NEEDS.inject()),
    conda:
        environment("injections")
    script:
        "../../scripts/injections.py"
