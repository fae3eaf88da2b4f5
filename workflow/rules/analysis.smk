rule catalog:
    input:
        SEALED,
    output:
        "catalogs/snr{cut}/events.h5",
    params:
        pe=settings.pe.model_dump(),
        seed=settings.seed,
    priority: 1
    script:
        "../../scripts/catalog.py"


rule fit:
    input:
        events="catalogs/snr{cut}/events.h5",
        injections="injections/injections.h5",
    output:
        "fits/snr{cut}/{method}/posterior.h5",
    params:
        priors=settings.bounds,
        fit=settings.fit.model_dump(),
        seed=settings.seed,
    threads: FIT_THREADS
    script:
        "../../scripts/fit.py"
