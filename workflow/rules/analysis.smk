def fit_settings(wildcards):
    return settings.of_fit(wildcards.method, wildcards.variant[1:] or None)


def sampled_shards(wildcards):
    cut = float(wildcards.cut)
    cuts = [cut, *(higher for higher in settings.snr_cuts if higher > cut)]
    return [f"catalogs/snr{one:.12g}/shard-{shard}.done" for one in cuts for shard in range(NEEDS.sample_shards(one))]


rule sample:
    """The samples go in event-samples/, undeclared, so that Snakemake keeps those of a killed job."""
    input:
        **made_from(sealed=str(LAYOUT.marker)),
    output:
        temp(touch("catalogs/snr{cut}/shard-{shard}.done")),
    params:
        n_shards=lambda wildcards: NEEDS.sample_shards(float(wildcards.cut)),
    priority: 4
    resources:
        **asks(lambda _: NEEDS.sample()),
    conda:
        environment("sample")
    script:
        "../../scripts/sample.py"


rule catalog:
    input:
        **made_from(sealed=str(LAYOUT.marker), shards=sampled_shards),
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
    # The slowest first, so that no core waits for it at the end. mc can then reuse kde's chains.
    priority: lambda wildcards: 1 if wildcards.variant else {"latent": 3, "kde": 2, "mc": 0}[wildcards.method]
    threads: FIT_THREADS
    resources:
        **asks(lambda wildcards: NEEDS.fit(float(wildcards.cut), fit_settings(wildcards))),
    conda:
        environment("fit")
    script:
        "../../scripts/fit.py"
