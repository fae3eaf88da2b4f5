"""`sirenmdc calibrate`: many small open challenges, and their P-P plot."""


include: "rules/settings.smk"


quote_python()
judge(products.of_calibration(settings))


rule calibration:
    default_target: True
    input:
        **made_from(trials=list(products.calibration(settings).inputs)),
    output:
        "index.html",
        "summary.json",
    resources:
        **asks(lambda _: NEEDS.light()),
    conda:
        environment("calibration")
    script:
        "../scripts/calibration.py"


rule trials:
    input:
        **made_from(response="detector/response.h5", injections="injections/injections.h5"),
    output:
        r"trials/{first,\d+}-{stop,\d+}.h5",
    threads: FIT_THREADS
    resources:
        **asks(lambda _: NEEDS.universes(products.TRIALS_A_JOB)),
    conda:
        environment("trials")
    script:
        "../scripts/trials.py"


include: "rules/detector.smk"
include: "rules/injections.smk"
