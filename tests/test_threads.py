"""The compiled loops under threads and forks."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sirenmdc import threads
from sirenmdc.inference.kernels import cpu
from sirenmdc.inference.kernels.cpu import CpuKernel
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.tables import build_tables
from sirenmdc.models.parameters import PAPER_LIKE

POINTS = np.array([list((PAPER_LIKE | {"H0": H0}).values()) for H0 in (60, 70, 80)])


def test_results_do_not_depend_on_our_threads_or_the_callers(reference, monkeypatch):
    likelihood = KernelDensity.of(*reference)
    monkeypatch.setattr(cpu, "_NODES_A_PART", 4000)
    alone = likelihood.evaluate(POINTS, np.negative)
    monkeypatch.setattr(threads, "count", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        for sums in pool.map(likelihood.evaluate, [POINTS] * 4, [np.negative] * 4):
            assert np.array_equal(sums.estimate, alone.estimate)
            assert np.array_equal(sums.gradient, alone.gradient)


def test_the_sums_run_in_a_fork(reference, three_threads):
    likelihood = KernelDensity.of(*reference)
    tables = build_tables(POINTS, likelihood.grid)
    kernel = CpuKernel(likelihood.injections)
    sums = kernel.injections(tables, 3).total

    def again():
        assert np.array_equal(kernel.injections(tables, 3).total, sums)

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    with warnings.catch_warnings(action="ignore"):
        child.start()
    child.join(60)
    assert child.exitcode == 0
