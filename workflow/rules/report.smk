from sirenmdc.io import bench


rule freeze:
    input:
        fits=[f"{fit.folder}/posterior.h5" for fit in settings.fits],
        bench=[bench.FILE_NAME] if Path(bench.FILE_NAME).exists() else [],
    output:
        "submission.zip",
    script:
        "../../scripts/freeze.py"


rule report:
    input:
        "submission.zip",
    output:
        "report/index.html",
        "report/summary.json",
    script:
        "../../scripts/report.py"
