"""The compiled loops under threads and forks, and their cache."""

import inspect
import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pytest

from sirenmdc import threads
from sirenmdc.inference.kernels import kde_numba, lookups_numba, sums_numba
from sirenmdc.inference.likelihood import slices, smoothing
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.tables import build_tables
from sirenmdc.models.cosmology import Z_MAX
from sirenmdc.models.parameters import PAPER_LIKE

POINTS = np.array([list((PAPER_LIKE | {"H0": H0}).values()) for H0 in (60, 70, 80)])


def test_results_do_not_depend_on_our_threads_or_the_callers(reference, monkeypatch):
    likelihood = KernelDensity.of(*reference)
    alone = likelihood(POINTS)
    monkeypatch.setattr(threads, "count", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        for estimate in pool.map(likelihood, [POINTS] * 4):
            assert np.array_equal(estimate, alone)


def test_the_sums_run_in_a_fork(reference, three_threads):
    likelihood = KernelDensity.of(*reference)
    tables = build_tables(POINTS, likelihood.grid)
    sums = likelihood.injection_sums(tables)

    def again():
        assert np.array_equal(likelihood.injection_sums(tables), sums)

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    with warnings.catch_warnings(action="ignore"):
        child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("module", [sums_numba, kde_numba])
def test_a_change_to_what_is_compiled_in_renews_numbas_cache(module):
    """If this fails, put the new hash in the module."""
    sources = [*map(inspect.getsource, (lookups_numba, slices, smoothing)), str(Z_MAX)]
    assert sha256("".join(sources).encode()).hexdigest()[:12] == module.INLINED
