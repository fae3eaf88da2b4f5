"""`sirenmdc audit`: is the configuration's mock data unbiased?"""


include: "rules/settings.smk"


quote_python()
judge(products.of_audit(settings))


rule audit:
    default_target: True
    input:
        **made_from(
            populations=expand("populations/{shard}.h5", shard=range(settings.audit.populations)),
            selection="selection.h5",
        ),
    output:
        "index.html",
        "summary.json",
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("audit")
    script:
        "../scripts/audit.py"


rule audit_population:
    input:
        **made_from(response="detector/response.h5", injections="injections/injections.h5"),
    output:
        "populations/{shard}.h5",
    resources:
        **asks(lambda _: NEEDS.universes(1)),
    conda:
        environment("audit_population")
    script:
        "../scripts/audit_population.py"


rule audit_selection:
    input:
        **made_from(response="detector/response.h5", injections="injections/injections.h5"),
    output:
        "selection.h5",
    priority: 1
    resources:
        **asks(lambda _: NEEDS.universes(2)),
    conda:
        environment("audit_selection")
    script:
        "../scripts/audit_selection.py"


include: "rules/detector.smk"
include: "rules/injections.smk"
