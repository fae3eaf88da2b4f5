import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from strategies import points

from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import Draws
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population


def row(point):
    return np.array([[point[name] for name in NAMES]])


def test_loglike_matches_icarogw(cli, data, tmp_path):
    files = "--events", data / "events.h5", "--injections", data / "injections.h5"
    out = tmp_path / "out.csv"
    assert cli("loglike", *files, "--points", data / "icarogw.csv", "--out", out).status == 0
    ours, theirs = pd.read_csv(out), pd.read_csv(data / "icarogw.csv")
    np.testing.assert_allclose(ours.log_likelihood, theirs.log_likelihood, atol=0.05, rtol=0)
    np.testing.assert_allclose(ours.n_expected, theirs.n_expected, rtol=2e-3)
    np.testing.assert_allclose(ours.n_eff_injections, theirs.n_eff_injections, rtol=5e-3)
    np.testing.assert_allclose(ours.min_n_eff_event, theirs.min_n_eff_event, rtol=5e-3)
    assert ours.passes_guards.equals(theirs.n_eff_injections > 5 * 60)


@pytest.fixture(scope="module")
def ragged(reference):
    """Events of 7 to 5,000 samples, so that some span several runs of either kernel."""
    events, injections = reference
    offsets = np.r_[0, 7, 500:20_000:500, 25_000, 30_000]
    return events._replace(offsets=offsets), injections


@pytest.fixture(scope="module")
def kernels(ragged):
    return MonteCarlo.of(*ragged, kernel="numba"), MonteCarlo.of(*ragged, kernel="jax")


@given(points)
def test_jax_and_numba_agree_and_no_point_gives_nan(kernels, point):
    numba, jax = (likelihood(row(point)) for likelihood in kernels)
    assert not np.isnan(numba).any()
    assert numba.log_likelihood < np.inf
    np.testing.assert_allclose(numba.n_expected, jax.n_expected, rtol=1e-4)
    np.testing.assert_allclose(numba.n_eff_injections, jax.n_eff_injections, rtol=1e-3)
    np.testing.assert_allclose(
        numba.log_likelihood + numba.n_expected, jax.log_likelihood + jax.n_expected, rtol=1e-4
    )


def test_tables_give_the_models_own_sums(ragged, kernels):
    events, injections = ragged
    point = PAPER_LIKE | {"m_low": 3.0, "m_high": 150.0}

    def terms(draws):
        draws = Draws(*np.array(draws, float))
        return Population.at(point).rate(*draws[:3]) / np.exp(draws.log_density)

    time = events.observing_time_yr
    expected = time * terms(injections.found).sum() / injections.total_generated
    means = np.add.reduceat(terms(events.samples), events.offsets[:-1]) / np.diff(events.offsets)
    for likelihood in kernels:
        estimate = likelihood(row(point))
        assert estimate.n_expected == pytest.approx(expected, rel=1e-4)
        assert estimate.log_likelihood == pytest.approx(
            np.log(time * means).sum() - expected, abs=5e-3
        )


def test_a_batch_gives_what_its_points_give_alone(kernels, data):
    batch = np.tile(pd.read_csv(data / "icarogw.csv")[list(NAMES)], (3, 1))
    alone = [kernels[0](point[None]).log_likelihood[0] for point in batch]
    np.testing.assert_allclose(kernels[0](batch).log_likelihood, alone, rtol=1e-9)


def test_compression_follows_the_full_likelihood_and_is_never_zero(reference):
    rng = np.random.default_rng(0)
    centre = row(PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0, "R0": 1.0})
    near = centre * rng.normal(1, 0.03, (64, len(NAMES)))
    full = MonteCarlo.of(*reference)
    before = full(near).log_likelihood

    compressed = compress(full, near[:32], 0.15, rng)
    assert compressed.events.size < full.events.size / 8
    assert compressed.injections.size < full.injections.size / 8
    assert np.std(compressed(near[32:]).log_likelihood - before[32:]) < 0.1 * np.std(before)
    excluded = row(PAPER_LIKE | {"m_low": 10.0, "m_high": 50.0, "sigma_g": 0.4})
    assert np.isneginf(full(excluded).log_likelihood)
    assert np.isfinite(compressed(excluded).log_likelihood)
