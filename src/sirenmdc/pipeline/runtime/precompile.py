"""Fill the caches of compiled code, so that fits that start side by side do not each compile it."""

import numpy as np

from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.lensing import ROUGH_COSMOLOGY, Lens
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.pipeline.runtime.devices import share_machine


def precompile() -> None:
    """Run each loop, and each program of the standard model's tables, on made-up samples."""
    rng, points = np.random.default_rng(0), np.array([list(PAPER_LIKE.values())] * 2)
    draws = Draws(
        *rng.uniform([[30], [20], [1], [0]], [[31], [21], [2], [1]], (4, 20_000)).astype("f4")
    )
    given = Events(draws, np.array([0, 20_000]), 1, 1), Injections(draws, 20_000)
    full = MonteCarlo.of(*given, "numba")
    compress(full, points, 1, rng).evaluate(points, np.negative)
    full(points)
    Lens(ROUGH_COSMOLOGY, 1.0).undo(full.injections)
    KernelDensity.of(*given, "numba")(points)


if __name__ == "__main__":
    share_machine(1)
    precompile()
