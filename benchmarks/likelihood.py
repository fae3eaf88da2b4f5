"""Time the full and the compressed `mc` likelihood on a finished challenge.

python benchmarks/likelihood.py CHALLENGE_DIR [--cut 60]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sirenmdc.inference.compression import compress, sort_along_curve
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.tables import BATCH
from sirenmdc.io.catalogs import read_events, read_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES


def seconds(likelihood: Callable, points: np.ndarray, size: int, repeats: int) -> float:
    """The median time for a point, in calls of `size` points each, after one call to compile."""
    times = []
    for batch in points[: size * (repeats + 1)].reshape(repeats + 1, size, -1):
        began = time.perf_counter()
        likelihood(batch)
        times.append((time.perf_counter() - began) / size)
    return float(np.median(times[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--cut", default="60")
    options = parser.parse_args()
    root, rng = options.challenge, np.random.default_rng(0)
    events = read_events(root / f"catalogs/snr{options.cut}/events.h5")
    injections = read_injections(root / "injections/injections.h5", events.snr_cut)
    samples = Posterior.read(root / f"fits/snr{options.cut}/mc/posterior.h5").samples
    points = rng.permutation(np.column_stack([samples[name] for name in NAMES]))

    for kernel in "jax", "numba":
        full = MonteCarlo.of(events, injections, kernel)
        each = seconds(full, points, 1, 9)
        terms = full.events.size + full.injections.size
        print(f"full, {kernel}: {1e3 * each:.0f} ms a call, {1e9 * each / terms:.2f} ns a term")
    print(f"{full.n_events} events, {full.events.size} samples, {full.injections.size} injections")

    sort_along_curve(full.events)
    sort_along_curve(full.injections)
    compressed = compress(full, np.arange(full.n_events), points[-BATCH:], 1, rng)
    for size in 1, BATCH:
        each = seconds(compressed, points, size, 20)
        print(f"compressed, {size} points a call: {1e3 * each:.2f} ms a point")
    error = compressed(points[:64]).log_likelihood - full(points[:64]).log_likelihood
    print(f"compressed against full: {error.std():.2f} rms in ln L over the posterior")


if __name__ == "__main__":
    main()
