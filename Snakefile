"""A blinded spectral-siren challenge. The rules' paths count from the challenge's folder."""

import os
from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.pipeline.runtime.startup import CHECKED_VARIABLE, start

# In a checkout the challenge goes in results/. Anywhere else, as with --directory, it goes there.
if Path("Snakefile").resolve() == Path(workflow.main_snakefile).resolve():

    workdir: "results"


include: "workflow/rules/settings.smk"


if workflow.is_main_process and os.environ.get(CHECKED_VARIABLE) != settings.digest():
    with one_line_errors():
        start(settings, Path())
quote_python()

LAYOUT = Layout(Path())
judge(products.of_challenge(settings))


rule all:
    input:
        "report/index.html",
        "submission.zip",


include: "workflow/rules/detector.smk"


# Once public/ exists the secret rules do not, so nothing can make them run again.
if not LAYOUT.public.exists():

    include: "workflow/rules/secret.smk"


include: "workflow/rules/injections.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/report.smk"
