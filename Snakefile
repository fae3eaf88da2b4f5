"""A blinded spectral-siren challenge. The rules' paths count from the challenge's folder."""

from pathlib import Path

from snakemake.utils import min_version

from sirenmdc.blinding.challenge import Layout
from sirenmdc.config.loading import validate
from sirenmdc.errors import one_line_errors
from sirenmdc.pipeline.startup import start

min_version("9.0")

# In a checkout the challenge goes in results/. Anywhere else, as with --directory, it goes there.
if Path("Snakefile").resolve() == Path(workflow.main_snakefile).resolve():

    workdir: "results"


with one_line_errors():
    settings = validate(config, Path(workflow.configfiles[-1]).parent if workflow.configfiles else Path())
    if workflow.is_main_process:
        start(settings, Path())
config.update(settings.model_dump(mode="json"))
for key in set(config) - set(type(settings).model_fields):
    del config[key]

LAYOUT = Layout(Path())
# A sealed challenge is never made again, so its marker's age means nothing.
SEALED = ancient(str(LAYOUT.marker))
CUTS = [f"{cut:.12g}" for cut in settings.snr_cuts]


wildcard_constraints:
    cut=r"[\d.]+",
    shard=r"\d+",
    method=r"[a-z]+",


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
