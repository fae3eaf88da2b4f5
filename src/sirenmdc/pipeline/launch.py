"""Run a workflow in its folder."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from sirenmdc.config import resources
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import locked, write_bytes
from sirenmdc.pipeline.jobs import LAST_ERROR
from sirenmdc.pipeline.startup import CHECKED_VARIABLE, start, start_open

_SNAKEFILES = {
    "run": "Snakefile",
    "audit": "workflow/audit.smk",
    "calibrate": "workflow/calibrate.smk",
}


def run_workflow(
    name: str, config: Config, root: Path, arguments: Sequence[str] = (), profile: str = "local"
) -> int:
    """Snakemake's exit status."""
    root, folder = root.resolve(), resources.profile(profile)
    # So that jobs that do not fit side by side run one after another.
    limits = ["--resources", f"mem_mb={psutil.virtual_memory().total // 10**6}"] * (
        profile == "local"
    )
    # Snakemake's own lock would outlive a kill.
    with locked(root / ".run.lock", wait=False) as lock:
        if name == "run":
            start(config, root, is_whole=not arguments)
        else:
            start_open(name, config, root)
        for leftover in [*root.rglob(".*.[0-9]*.partial"), root / LAST_ERROR]:
            leftover.unlink(missing_ok=True)
        settings = root / ".snakemake" / "config.json"
        write_bytes(settings, config.model_dump_json().encode())
        command = [
            *(
                sys.executable,
                "-m",
                "snakemake",
                "--snakefile",
                resources.root() / _SNAKEFILES[name],
            ),
            *("--configfile", settings, "--directory", root),
            *("--workflow-profile", folder, *limits),
            *("--quiet", "rules", "host", "--nolock"),
            *arguments,
        ]
        environment = os.environ | {CHECKED_VARIABLE: config.digest()}
        # Snakemake holds the lock too, in case it outlives this process.
        with subprocess.Popen(
            list(map(str, command)), pass_fds=[lock], env=environment
        ) as snakemake:
            handler = signal.signal(signal.SIGTERM, lambda *_: snakemake.send_signal(signal.SIGINT))
            try:
                status = snakemake.wait()
            finally:
                signal.signal(signal.SIGTERM, handler)
        if status and (root / LAST_ERROR).exists():
            raise UserError((root / LAST_ERROR).read_text())
        return status
