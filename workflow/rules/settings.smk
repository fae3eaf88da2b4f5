from pathlib import Path

from snakemake.utils import min_version

from sirenmdc.config.loading import validate
from sirenmdc.errors import one_line_errors

min_version("9.27")

with one_line_errors():
    settings = validate(config, Path(workflow.configfiles[-1]).parent if workflow.configfiles else Path())
config.clear()
config.update(settings.model_dump(mode="json"))

# Small fits spend their time in Python, and do better side by side with a core each.
FIT_THREADS = 1 if settings.observing_time_yr < 0.2 else 16


wildcard_constraints:
    cut=r"[\d.]+",
    shard=r"\d+",
    method=r"[a-z]+",
    variant=r"(-[\w-]+)?",
