from sirenmdc.choices import Method


def fit_settings(wildcards):
    return settings.of_fit(wildcards.method, wildcards.variant[1:] or None)


rule catalog:
    input:
        SEALED,
    output:
        "catalogs/snr{cut}/events.h5",
    params:
        pe=settings.pe.model_dump(),
        seed=settings.seed,
    priority: 4
    threads: min(FIT_THREADS, 4)
    resources:
        **asks(lambda wildcards: NEEDS.catalog(float(wildcards.cut))),
    conda:
        environment("catalog")
    script:
        "../../scripts/catalog.py"


rule fit:
    input:
        events="catalogs/snr{cut}/events.h5",
        injections="injections/injections.h5",
    output:
        "fits/snr{cut}/{method}{variant}/posterior.h5",
    params:
        lambda wildcards: fit_settings(wildcards).plain(),
    # The slowest first, so that no core is left waiting for it at the end.
    priority: lambda wildcards: 0 if wildcards.variant else 1 + list(Method).index(wildcards.method)
    threads: FIT_THREADS
    resources:
        **asks(lambda wildcards: NEEDS.fit(float(wildcards.cut), fit_settings(wildcards))),
    conda:
        environment("fit")
    script:
        "../../scripts/fit.py"
