rule freeze:
    input:
        fits=expand(rules.fit.output, cut=CUTS, method=settings.methods),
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
