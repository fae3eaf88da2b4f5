"""Run Snakemake with its small local jobs forked from a process that has loaded the libraries.

Loading JAX, SciPy and numba takes seconds, which is longer than most jobs of a small challenge.
Each job still has a process of its own, and nothing returns from it to the one that it came from.
The launcher runs this module in place of `python -m snakemake`.
"""

import multiprocessing
import os
import runpy
from contextlib import suppress
from multiprocessing import forkserver
from subprocess import CalledProcessError
from typing import Any

import psutil

MODULES = [
    "snakemake.script",
    "sirenmdc.pipeline.runtime.jobs",
    "sirenmdc.pipeline.runtime.products",
    "sirenmdc.pipeline.steps.catalog",
    "sirenmdc.pipeline.steps.fit",
    "sklearn.mixture",
]
"""None may compute with JAX as it loads, since JAX's threads would not survive a fork."""
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
"""What Snakemake sets for a job of one thread. The libraries read it as they load."""


def main() -> None:
    servers = _start_server()
    # Only now, so that the two processes load side by side.
    from snakemake import cli
    from snakemake.script import PythonScript

    as_usual = PythonScript.execute_script

    def execute_script(script: Any, path: str, edit: bool = False) -> None:
        is_plain = not (script.conda_env or script.container_img or script.env_modules)
        if servers and is_plain and script.threads == 1:
            _run_forked(path)
        else:
            as_usual(script, path, edit)

    PythonScript.execute_script = execute_script  # type: ignore[method-assign, assignment]
    try:
        cli.main()
    finally:
        for server in servers:  # After a dry run it may still be loading.
            with suppress(psutil.NoSuchProcess):
                server.terminate()
                server.wait()


def _start_server() -> list[psutil.Process]:
    forkserver.set_forkserver_preload(MODULES)
    before = dict(os.environ)
    os.environ.update(_ONE_THREAD)
    try:
        forkserver.ensure_running()
    except OSError:  # The temporary folder's path can be too long for a socket's name.
        return []
    finally:
        os.environ.clear()
        os.environ.update(before)
    return [one for one in psutil.Process().children() if forkserver.__name__ in one.cmdline()[-1]]


def _run_forked(script: str) -> None:
    process = multiprocessing.get_context("forkserver").Process(
        target=runpy.run_path, args=(script, None, "__main__")
    )
    process.start()
    process.join()
    if process.exitcode:
        raise CalledProcessError(process.exitcode, script)


if __name__ == "__main__":
    main()
