from sirenmdc.blinding.entries import entry_files


rule freeze:
    input:
        **made_from(
            fits=[fit.path for fit in settings.fits],
            entries=lambda _: list(entry_files(Path())),
            bench=[products.bench_file()] if products.bench_file() else [],
        ),
    output:
        "submission.zip",
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("freeze")
    script:
        "../../scripts/freeze.py"


rule report:
    input:
        **made_from(submission="submission.zip"),
    output:
        "report/index.html",
        "report/summary.json",
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("report")
    script:
        "../../scripts/report.py"
