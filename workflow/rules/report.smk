from sirenmdc.blinding.entries import entry_files
from sirenmdc.io import bench
from sirenmdc.io.files import sha256


rule freeze:
    input:
        fits=[fit.path for fit in settings.fits],
        entries=lambda _: list(entry_files(Path())),
        bench=[bench.FILE_NAME] if Path(bench.FILE_NAME).exists() else [],
    output:
        "submission.zip",
    params:
        # A copied file can keep an old date.
        lambda _: list(map(sha256, entry_files(Path()).values())),
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("freeze")
    script:
        "../../scripts/freeze.py"


rule report:
    input:
        "submission.zip",
    output:
        "report/index.html",
        "report/summary.json",
    resources:
        **asks(lambda _: NEEDS.report()),
    conda:
        environment("report")
    script:
        "../../scripts/report.py"
