"""`sirenmdc audit`: is the configuration's mock data unbiased?"""


include: "rules/settings.smk"


quote_python()
INPUTS = {"response": "detector/response.h5", "injections": "injections/injections.h5"}
UNIVERSE = settings.model_dump(include={"observing_time_yr", "seed", "fiducial"})
UNIVERSE["cut"] = settings.snr_cuts[0]
UNIVERSE["code"] = settings.fiducial.simulated.hashes()


rule audit:
    default_target: True
    input:
        populations=expand("populations/{shard}.h5", shard=range(settings.audit.populations)),
        selection="selection.h5",
    output:
        "index.html",
        "summary.json",
    params:
        settings.digest(),
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("audit")
    script:
        "../scripts/audit.py"


rule audit_population:
    input:
        **INPUTS,
    output:
        "populations/{shard}.h5",
    params:
        universe=UNIVERSE,
        pe=settings.pe.model_dump(),
        m_high=settings.bounds.get("m_high"),
        planted=settings.audit.plant == "distance",
    resources:
        **asks(lambda _: NEEDS.universes(1)),
    conda:
        environment("audit_population")
    script:
        "../scripts/audit_population.py"


rule audit_selection:
    input:
        **INPUTS,
    output:
        "selection.h5",
    params:
        universe=UNIVERSE,
        planted=settings.audit.plant == "injection-snr",
    priority: 1
    resources:
        **asks(lambda _: NEEDS.universes(2)),
    conda:
        environment("audit_selection")
    script:
        "../scripts/audit_selection.py"


include: "rules/detector.smk"
include: "rules/injections.smk"
