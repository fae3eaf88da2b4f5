"""S/N and Fisher matrices from the real GWFAST.

GWFAST is GPL and pins old versions of JAX and NumPy, so it runs as a subprocess, in an
environment of its own that is built on first use.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from uv import find_uv_bin

from sirenmdc.arrays import Array
from sirenmdc.detector.network import Network
from sirenmdc.detector.noise import F_MIN
from sirenmdc.detector.source import GWFAST_PARAMETERS, Sources, gwfast_jacobian, gwfast_point
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, locked, sha256

PYTHON_VARIABLE = "SIRENMDC_GWFAST_PYTHON"
WORKER = Path(__file__).with_name("gwfast_worker.py")
_REQUIREMENTS = Path(__file__).parent / "data" / "gwfast-requirements.txt"


def snr(network: Network, sources: Sources, *, apart: bool = False) -> Array:
    """As `engine.snr`."""
    if apart:
        return np.stack([snr((one,), sources) for one in network], axis=1)
    return _ask("snr", network, sources)


def fisher(network: Network, sources: Sources, *, apart: bool = False) -> Array:
    """As `engine.fisher`, and in its parameters."""
    if apart:
        return np.stack([fisher((one,), sources) for one in network], axis=1)
    return _ask("fisher", network, sources) / gwfast_jacobian(sources)


def interpreter() -> Path:
    """The Python named by `PYTHON_VARIABLE`, or else that of the cached environment."""
    if given := os.environ.get(PYTHON_VARIABLE):
        return _checked(Path(given))
    folder = user_cache_path("sirenmdc") / f"gwfast-{sha256(_REQUIREMENTS)[:12]}"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not (ready.exists() and python.exists()):
        with locked(folder.with_suffix(".lock"), wait=True):
            if not (ready.exists() and python.exists()):
                print(f"Building GWFAST's environment in {folder}", file=sys.stderr)
                _uv("venv", "--clear", "--python", "3.11", folder)
                _uv("pip", "install", "--python", python, "--requirement", _REQUIREMENTS)
                ready.touch()
    return python


@contextmanager
def request(network: Network, sources: Sources) -> Iterator[dict[str, Any]]:
    """What the worker reads. The noise curves, which are public, go by file."""
    with TemporaryDirectory() as folder:
        sites = []
        for i, site in enumerate(network):
            np.savetxt(noise := f"{folder}/{i}.txt", np.column_stack(site.noise.fine_table))
            sites.append(vars(site) | {"noise": noise, "f_min": F_MIN})
        columns = dict(zip(GWFAST_PARAMETERS, gwfast_point(sources).T.tolist(), strict=True))
        yield {"network": sites, "sources": columns | {"tcoal": (sources.tcoal % 1).tolist()}}


def _checked(python: Path) -> Path:
    probe = "from importlib.metadata import version; print(version('gwfast'))"
    if not python.is_absolute():
        raise UserError(f"{PYTHON_VARIABLE} is {python}; give the whole path")
    found = subprocess.run([existing(python), "-Ic", probe], capture_output=True, check=False)
    if found.stdout.strip() != b"1.1.2":
        raise UserError(f"{python} has no GWFAST 1.1.2; make its environment from envs/gwfast.yaml")
    return python


def _uv(*arguments: str | Path) -> None:
    command = [find_uv_bin(), "--no-config", "--quiet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(
            f"cannot build GWFAST's environment ({done.stderr.strip()}); make one from "
            f"envs/gwfast.yaml, and name its python in {PYTHON_VARIABLE}"
        )


def _ask(task: str, network: Network, sources: Sources) -> Array:
    with request(network, sources) as content:
        question = json.dumps(content | {"task": task}).encode()
        # Isolated, so that neither this package's folder nor the user's packages shadow its own.
        command = [str(interpreter()), "-I", str(WORKER)]
        done = subprocess.run(command, input=question, capture_output=True, check=False)
    if done.returncode:
        cause = (
            done.stderr.decode().strip().rpartition("\n")[2] if done.returncode > 0 else "killed"
        )
        raise UserError(f"GWFAST failed ({cause}); check its environment, {command[0]}")
    result = np.load(BytesIO(done.stdout))
    if not np.isfinite(result).all():
        raise UserError("GWFAST gave a value that is not a number; use the jax backend")
    return result
