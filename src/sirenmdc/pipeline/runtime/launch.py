"""Run a workflow in its folder."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from sirenmdc.blinding.challenge import Layout
from sirenmdc.config import resources
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import locked, write_bytes
from sirenmdc.pipeline.runtime import preloading
from sirenmdc.pipeline.runtime.jobs import LAST_ERROR
from sirenmdc.pipeline.runtime.startup import CHECKED_VARIABLE, start, start_open
from sirenmdc.pipeline.steps.detector import is_cached

_SNAKEFILES = {
    "run": "Snakefile",
    "audit": "workflow/audit.smk",
    "calibrate": "workflow/calibrate.smk",
}


def run_workflow(
    name: str, config: Config, root: Path, arguments: Sequence[str] = (), profile: str = "local"
) -> int:
    """Snakemake's exit status."""
    root, is_local = root.resolve(), profile.lower() == "local"
    settings = root / ".snakemake" / "config.json"
    options: list[Any] = ["--snakefile", resources.root() / _SNAKEFILES[name], "--directory", root]
    options += ["--configfile", settings, "--workflow-profile", resources.profile(profile)]
    environment = os.environ | {CHECKED_VARIABLE: config.digest()}
    if is_local:
        # So that jobs that do not fit side by side run one after another.
        options += ["--resources", f"mem_mb={psutil.virtual_memory().total // 10**6}"]
        environment.pop("SNAKEMAKE_PROFILE", None)  # It may name a cluster's executor.
    # Snakemake's own lock would outlive a kill.
    with locked(root / ".run.lock", wait=False) as lock, ExitStack() as stack:
        if name == "run":
            start(config, root, is_whole=not arguments)
            if is_local and not (Layout(root).response.exists() or is_cached(config)):
                stack.enter_context(_precompiling())
        else:
            start_open(name, config, root)
        for leftover in [*root.rglob(".*.[0-9]*.partial"), root / LAST_ERROR]:
            leftover.unlink(missing_ok=True)
        write_bytes(settings, config.model_dump_json().encode())
        options += ["--quiet", "rules", "host", "--nolock", *arguments]
        module = preloading.__name__ if is_local else "snakemake"
        status = _snakemake(module, list(map(str, options)), environment, lock)
        if status and (root / LAST_ERROR).exists():
            raise UserError((root / LAST_ERROR).read_text())
        return status


def _snakemake(module: str, options: list[str], environment: dict[str, str], lock: int) -> int:
    """It holds the lock too, in case it outlives this process."""
    command = [sys.executable, "-P", "-m", module, *options]
    with subprocess.Popen(command, pass_fds=[lock], env=environment) as snakemake:
        handler = signal.signal(signal.SIGTERM, lambda *_: _interrupt(snakemake))
        try:
            return snakemake.wait()
        finally:
            signal.signal(signal.SIGTERM, handler)


def _interrupt(snakemake: subprocess.Popen) -> None:
    """Snakemake cancels a cluster's jobs, but would wait for local ones and then discard them."""
    jobs = psutil.Process(snakemake.pid).children(recursive=True)
    snakemake.send_signal(signal.SIGINT)
    for job in jobs:
        with suppress(psutil.NoSuchProcess):
            job.terminate()


@contextmanager
def _precompiling() -> Iterator[None]:
    """A core is idle during the `detector` rule, and every fit would wait for the compiler."""
    command = [sys.executable, "-P", "-m", "sirenmdc.pipeline.runtime.precompile"]
    # On the CPU alone, so that it takes no memory on a card from the jobs.
    with subprocess.Popen(command, env=os.environ | {"JAX_PLATFORMS": "cpu"}) as process:
        try:
            yield
        finally:
            process.terminate()
