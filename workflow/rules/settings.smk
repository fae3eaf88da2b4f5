import shlex
import sys
from pathlib import Path

from snakemake.utils import min_version

from sirenmdc.config.resources import root
from sirenmdc.config.loading import validate
from sirenmdc.errors import one_line_errors
from sirenmdc.io.documents import read_yaml
from sirenmdc.pipeline.runtime.resources import Needs

min_version("9.27")

with one_line_errors():
    for path in workflow.configfiles:
        read_yaml(Path(path))  # Snakemake's own reader has no limits, and lets a repeated key pass.
    settings = validate(config, Path(workflow.configfiles[-1]).parent if workflow.configfiles else Path())
config.clear()
config.update(settings.model_dump(mode="json"))

IS_SMALL = settings.observing_time_yr < 0.2
# Small fits spend their time in Python, and do better side by side with a core each.
FIT_THREADS = 1 if IS_SMALL else 16
NEEDS = Needs(settings, Path())


def asks(need):
    """A rule's memory and time, from a function of its wildcards. A retry asks for more."""
    return {
        "mem_mb": lambda wildcards, attempt: need(wildcards).mem_mb(attempt),
        "runtime": lambda wildcards, attempt: need(wildcards).runtime(attempt),
    }


def environment(name):
    """The conda file of a rule: that for GPUs if the profile gives the rule one."""
    given = workflow.resource_settings.overwrite_resources.get(name, {})
    return str(root() / "envs" / ("gpu.yaml" if {"gpu", "gpu_model", "gres"} & set(given.keys()) else "cpu.yaml"))


def quote_python():
    """Snakemake puts the interpreter's path in its shell commands as it is, spaces and all."""
    sys.executable = shlex.quote(sys.executable)


include: "staleness.smk"


wildcard_constraints:
    cut=r"[\d.]+",
    shard=r"\d+",
    method=r"[a-z]+",
    variant=r"(-[\w-]+)?",
