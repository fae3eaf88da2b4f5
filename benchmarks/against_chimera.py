"""Time the likelihoods beside CHIMERA's, on one catalogue in one run.

python benchmarks/against_chimera.py CHALLENGE_DIR [--cut 60]

The challenge must have its mc fit. Every side is warm, has all cores, and is timed at draws of that
posterior. CHIMERA runs with its defaults and its own loaders, in an environment that uv builds.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from uv import find_uv_bin

from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.tables import BATCH
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES
from sirenmdc.pipeline.exchanging import export_catalog

CHIMERA = "chimera-gw==2.0.0"


def seconds(likelihood: Callable, points: np.ndarray, size: int, repeats: int) -> float:
    """The median time for a point, in calls of `size` points each, after one call to compile."""
    times = []
    for batch in np.resize(points, (repeats + 1, size, points.shape[1])):
        began = time.perf_counter()
        likelihood(batch)
        times.append((time.perf_counter() - began) / size)
    return float(np.median(times[1:]))


def chimera(
    files: list[Path], points: np.ndarray, *, on_gpu: bool = False, finer: int = 1
) -> dict[str, list[float]]:
    packages = [f"--with={package}" for package in (CHIMERA, *["jax[cuda12]"] * on_gpu)]
    command = [find_uv_bin(), "run", "--quiet", "--isolated", "--no-project", *packages]
    question = json.dumps([dict(zip(NAMES, point, strict=True)) for point in points]).encode()
    with TemporaryDirectory() as folder:
        export_catalog(*files, "chimera", Path(folder))
        command += [Path(__file__).with_name("chimera_side.py"), folder, str(finer)]
        settings = os.environ | {"CHIMERA_ENABLE_GPU": str(on_gpu).lower()}
        done = subprocess.run(
            command, input=question, stdout=subprocess.PIPE, check=True, env=settings
        )
    return json.loads(done.stdout)


def draws(root: Path, cut: str) -> tuple[list[Path], np.ndarray]:
    """A catalogue's two files, and its mc fit's samples in a random order."""
    samples = Posterior.read(root / f"fits/snr{cut}/mc/posterior.h5").samples
    points = np.random.default_rng(0).permutation(np.column_stack([samples[k] for k in NAMES]))
    return [root / f"catalogs/snr{cut}/events.h5", root / "injections/injections.h5"], points


def spread(difference: np.ndarray) -> str:
    return f"rms {difference.std():.3f}, at most {abs(difference - difference.mean()).max():.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--cut", default="60")
    parser.add_argument("--points", type=int, default=6, help="at which CHIMERA is called")
    parser.add_argument("--posterior", type=Path, help="write them, weighted to its posterior")
    parser.add_argument("--finer", type=int, default=1, help="its grids, and its kernel with them")
    options = parser.parse_args()
    (files, points), rng = draws(options.challenge, options.cut), np.random.default_rng(0)
    theirs = chimera(files, points[: options.points], finer=options.finer)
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
            ours = full(points[: options.points]).log_likelihood
            print(
                f"  less CHIMERA in ln L, about the mean: {spread(ours - theirs['log_likelihood'])}"
            )
    print(f"{full.n_events} events, {full.events.size} samples, {full.injections.size} injections")

    if options.posterior:
        table = np.column_stack([points[: options.points], theirs["log_likelihood"] - ours])
        names = [{"lambda_g": "lambda_peak", "z_p": "zp"}.get(name, name) for name in NAMES]
        header = ",".join([*names, "log_weight"])
        np.savetxt(options.posterior, table, delimiter=",", header=header, comments="")

    compressed = compress(full, points[-22:], 1, rng)
    show("during sampling", seconds(compressed, points, 2 * BATCH, 20))


if __name__ == "__main__":
    main()
