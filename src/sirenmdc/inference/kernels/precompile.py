"""Fill numba's cache, so that fits that start side by side do not each compile the loops."""

import numpy as np

from sirenmdc.inference.kernels.sums_numba import NumbaSums
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.tables import build_tables
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.models.parameters import PAPER_LIKE


def main() -> None:
    draws = Draws(*np.array([[30, 31], [20, 21], [1, 2], [0, 0]], np.float32))
    kde = KernelDensity.of(Events(draws, np.array([0, 2]), 1, 1), Injections(draws, 2), "numba")
    points = np.array([list(PAPER_LIKE.values())] * 2)
    kde(points)
    sums, tables = NumbaSums(kde.injections), build_tables(points, kde.grid)
    sums.shares(tables, sums(tables)[0])


if __name__ == "__main__":
    main()
