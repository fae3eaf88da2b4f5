from math import ceil

INJECTION_SHARDS = ceil(settings.injections.count / 12_500_000)
CAMPAIGN = {
    "count": settings.injections.count,
    "snr_floor": settings.snr_floor,
    "seed": settings.seed,
}


rule inject:
    input:
        "detector/response.h5",
    output:
        temp("injections/shard-{shard}.h5"),
    params:
        campaign=CAMPAIGN,
        n_shards=INJECTION_SHARDS,
    resources:
        **asks(lambda _: NEEDS.inject(INJECTION_SHARDS)),
    conda:
        environment("inject")
    script:
        "../../scripts/inject.py"


rule injections:
    input:
        response="detector/response.h5",
        shards=expand("injections/shard-{shard}.h5", shard=range(INJECTION_SHARDS)),
    output:
        "injections/injections.h5",
    params:
        campaign=CAMPAIGN,
    resources:
        **asks(lambda _: NEEDS.inject()),
    conda:
        environment("injections")
    script:
        "../../scripts/merge_injections.py"
