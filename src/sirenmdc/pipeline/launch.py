"""Run the workflow in a challenge's folder."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from sirenmdc.config import resources
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import write_bytes
from sirenmdc.pipeline.jobs import LAST_ERROR
from sirenmdc.pipeline.startup import start


def run_workflow(config: Config, root: Path, arguments: Sequence[str] = ()) -> int:
    """Snakemake's exit status."""
    root = root.resolve()
    # The system frees this lock when its holder dies. Snakemake's own would outlive a kill.
    lock = FileLock(root / ".run.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another run is at work in {root}; wait for it to end") from None
    try:
        start(config, root)
        for leftover in [*root.rglob(".*.[0-9]*.partial"), root / LAST_ERROR]:
            leftover.unlink(missing_ok=True)
        settings = root / ".snakemake" / "config.json"
        write_bytes(settings, config.model_dump_json().encode())
        command = [
            *(sys.executable, "-m", "snakemake", "--snakefile", resources.root() / "Snakefile"),
            *("--configfile", settings, "--directory", root),
            *("--workflow-profile", resources.root() / "workflow" / "profiles" / "local"),
            "--nolock",
            *arguments,
        ]
        status = subprocess.run(list(map(str, command)), check=False).returncode
        if status and (root / LAST_ERROR).exists():
            raise UserError((root / LAST_ERROR).read_text())
        return status
    finally:
        lock.release()
