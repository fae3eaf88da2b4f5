"""Time fits, or the demo's run, beside another release of sirenmdc, one after the other.

python benchmarks/against_release.py OTHER DIR --events E.h5 --injections I.h5    the three fits
python benchmarks/against_release.py OTHER DIR                                    the demo

OTHER is a checkout of that release in which `uv sync --compile-bytecode` has been run.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from watching import COMMAND

from sirenmdc.choices import Method
from sirenmdc.config import resources
from sirenmdc.io.posterior import Posterior


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=Path)
    parser.add_argument("--injections", type=Path)
    parser.add_argument("--method", action="append", choices=list(Method))
    parser.add_argument("--seed", default=0, help="of the demo's open universe")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    theirs = [options.other.resolve() / ".venv" / "bin" / "sirenmdc"]
    if not options.events:
        demo(theirs, options.folder, options.seed)
        return
    for method in options.method or list(Method):
        files = ["--events", options.events, "--injections", options.injections]
        paths = [options.folder / f"{method}-{whose}.h5" for whose in ("ours", "theirs")]
        times = [
            seconds([*command, "fit", *files, "--method", method, "--out", path], path)
            for command, path in zip((COMMAND, theirs), paths, strict=True)
        ]
        print(f"{method}: {times[0]:.1f} s against {times[1]:.1f}: {times[1] / times[0]:.2f} times")
        compare(*map(Posterior.read, paths))


def seconds(command: list, output: Path, **environment: Path) -> float:
    """The command's wall time. What it prints goes beside its output."""
    settings = os.environ | {name: str(value.resolve()) for name, value in environment.items()}
    with output.with_suffix(".log").open("w") as log:
        began = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, env=settings, stdout=log, stderr=log)
    return time.perf_counter() - began


def compare(ours: Posterior, theirs: Posterior) -> None:
    """The largest differences, each beside its limit: 0.1 or 5%, and three times the noise."""
    new, old = (np.array(list(fit.samples.values())) for fit in (ours, theirs))
    noise = np.sqrt(sum(1 / fit.diagnostics["effective_samples"] for fit in (ours, theirs)))
    shift = abs(np.median(new, axis=1) - np.median(old, axis=1)) / old.std(axis=1)
    widening = abs(new.std(axis=1) / old.std(axis=1) - 1)
    names = list(ours.samples)
    for what, values, limits in (
        ("median", shift, 0.1 + 3 * np.sqrt(np.pi / 2) * noise),
        ("width", widening, 0.05 + 3 * noise / np.sqrt(2)),
    ):
        worst = np.argmax(values / limits)
        print(f"  worst {what}: {names[worst]}, {values[worst]:.3f} of {limits[worst]:.3f} allowed")
    for whose, fit in ("ours", ours), ("theirs", theirs):
        effective, calls = (fit.diagnostics[k] for k in ("effective_samples", "likelihood_calls"))
        memory = fit.attributes["peak_gb"]
        print(
            f"  {whose}: {effective.min():.0f} effective, {calls} calls, {memory:.2f} GB",
            flush=True,
        )


def demo(theirs: list, folder: Path, seed: int) -> None:
    """The demo preset as an open challenge. Each release starts from empty caches."""
    settings = [f"--set={one}" for one in ("blind=false", "custodian=null", f"seed={seed}")]
    times = {}
    for name, command, caches in (
        ("cold", COMMAND, folder / "our-caches"),
        ("warm", COMMAND, folder / "our-caches"),
        ("theirs", theirs, folder / "their-caches"),
    ):
        run = [*command, "run", resources.preset("demo"), "--out", folder / name, *settings]
        times[name] = seconds(run, folder / name, XDG_CACHE_HOME=caches, NUMBA_CACHE_DIR=caches)
        print(f"{name}: {times[name]:.1f} s", flush=True)
    print(*(f"{k}: {times['theirs'] / times[k]:.2f} times;" for k in ("cold", "warm")))


if __name__ == "__main__":
    main()
