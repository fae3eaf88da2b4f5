from sirenmdc.choices import Method


def fit_settings(wildcards):
    return settings.of_fit(wildcards.method, wildcards.variant[1:] or None)


rule catalog:
    input:
        **made_from(sealed=str(LAYOUT.marker)),
    output:
        "catalogs/snr{cut}/events.h5",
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
        **made_from(events="catalogs/snr{cut}/events.h5", injections="injections/injections.h5"),
    output:
        "fits/snr{cut}/{method}{variant}/posterior.h5",
    # The slowest first, so that no core is left waiting for it at the end.
    priority: lambda wildcards: 0 if wildcards.variant else 1 + list(Method).index(wildcards.method)
    threads: FIT_THREADS
    resources:
        **asks(lambda wildcards: NEEDS.fit(float(wildcards.cut), fit_settings(wildcards))),
    conda:
        environment("fit")
    script:
        "../../scripts/fit.py"
