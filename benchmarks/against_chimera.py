"""Time the likelihoods beside CHIMERA's, on one catalogue in one run.

python benchmarks/against_chimera.py CHALLENGE_DIR [--cut 60]

The challenge must have its mc fit. Every side is warm, has all cores, and is timed at draws of that
posterior. CHIMERA runs with its defaults, in an environment that uv builds for it.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from uv import find_uv_bin

from sirenmdc.inference.compression import compress
from sirenmdc.inference.kde import KernelDensity
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.tables import BATCH, BUILT_AT_ONCE
from sirenmdc.io.catalogs import read_events, read_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES

CHIMERA = "chimera-gw==2.0.0"


def seconds(likelihood: Callable, points: np.ndarray, size: int, repeats: int) -> float:
    """The median time for a point, in calls of `size` points each, after one call to compile."""
    times = []
    for batch in points[: size * (repeats + 1)].reshape(repeats + 1, size, -1):
        began = time.perf_counter()
        likelihood(batch)
        times.append((time.perf_counter() - began) / size)
    return float(np.median(times[1:]))


def chimera(files: list[Path], points: np.ndarray) -> dict[str, list[float]]:
    isolated = ["run", "--quiet", "--isolated", "--no-project", "--with", CHIMERA]
    command = [find_uv_bin(), *isolated, Path(__file__).with_name("chimera_side.py"), *files]
    question = json.dumps([dict(zip(NAMES, point, strict=True)) for point in points]).encode()
    done = subprocess.run(command, input=question, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--cut", default="60")
    options = parser.parse_args()
    root, rng = options.challenge, np.random.default_rng(0)
    files = [root / f"catalogs/snr{options.cut}/events.h5", root / "injections/injections.h5"]
    samples = Posterior.read(root / f"fits/snr{options.cut}/mc/posterior.h5").samples
    points = rng.permutation(np.column_stack([samples[name] for name in NAMES]))

    theirs = chimera(files, points[:6])
    peer = np.median(theirs["seconds"][1:])
    print(f"CHIMERA: {1e3 * peer:.0f} ms a call")

    def show(name: str, each: float) -> None:
        print(f"{name}: {1e3 * each:.3g} ms a call, ratio {peer / each:.0f}", flush=True)

    events = read_events(files[0])
    injections = read_injections(files[1], events.snr_cut)
    for kernel, repeats in ("jax", 3), ("numba", 9):
        for name, estimator in ("kde", KernelDensity), ("mc", MonteCarlo):
            full = estimator.of(events, injections, kernel)
            show(f"full {name}, {kernel}", seconds(full, points, 1, repeats))
    print(f"{full.n_events} events, {full.events.size} samples, {full.injections.size} injections")
    difference = full(points[:6]).log_likelihood - theirs["log_likelihood"]
    print(f"mc less CHIMERA in ln L: mean {difference.mean():.2f}, rms {difference.std():.2f}")

    compressed = compress(full, np.arange(full.n_events), points[-BATCH:], 1, rng)
    show("during sampling", seconds(compressed, points, BUILT_AT_ONCE, 20))


if __name__ == "__main__":
    main()
