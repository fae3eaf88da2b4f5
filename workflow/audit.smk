"""`sirenmdc audit`: is the configuration's mock data unbiased?"""


include: "rules/settings.smk"


INPUTS = {"response": "detector/response.h5", "injections": "injections/injections.h5"}
UNIVERSE = settings.model_dump(include={"observing_time_yr", "seed", "fiducial"})
UNIVERSE["cut"] = settings.snr_cuts[0]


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
        m_high=settings.bounds["m_high"],
        planted=settings.audit.plant == "distance",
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
    script:
        "../scripts/audit_selection.py"


include: "rules/detector.smk"
include: "rules/injections.smk"
