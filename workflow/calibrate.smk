"""`sirenmdc calibrate`: many small open challenges, and their P-P plot."""


include: "rules/settings.smk"


quote_python()
# Several challenges to a job, since loading and compiling cost as much as one of them.
BATCH, TOTAL = 10, settings.calibration.challenges


rule calibration:
    default_target: True
    input:
        [f"trials/{first}-{min(first + BATCH, TOTAL)}.h5" for first in range(0, TOTAL, BATCH)],
    output:
        "index.html",
        "summary.json",
    params:
        settings.digest(),
    resources:
        **asks(lambda _: NEEDS.light()),
    conda:
        environment("calibration")
    script:
        "../scripts/calibration.py"


rule trials:
    input:
        response="detector/response.h5",
        injections="injections/injections.h5",
    output:
        r"trials/{first,\d+}-{stop,\d+}.h5",
    params:
        settings.model_dump(
            include={"observing_time_yr", "snr_cuts", "methods", "seed", "pe", "priors", "fit"}
        ),
        settings.of_fit(settings.methods[0]).plain(),
    threads: FIT_THREADS
    resources:
        **asks(lambda _: NEEDS.universes(BATCH)),
    conda:
        environment("trials")
    script:
        "../scripts/trials.py"


include: "rules/detector.smk"
include: "rules/injections.smk"
