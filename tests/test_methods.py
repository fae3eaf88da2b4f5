"""`kde` against its definition and against `mc`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.integrate import quad
from strategies import points

from sirenmdc.config.schema import Config
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import Draws, Events
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population

PEAKED = PAPER_LIKE | {"gamma": 15, "kappa": 20, "z_p": 0.8}


def row(point):
    return np.array([[point[name] for name in NAMES]])


def test_kde_loglike_is_near_icarogw(cli, data, tmp_path):
    files = "--events", data / "events.h5", "--injections", data / "injections.h5"
    options = *files, "--points", data / "icarogw.csv", "--out", tmp_path / "out.csv"
    assert cli("loglike", *options, "--method", "kde").status == 0
    ours, theirs = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(data / "icarogw.csv")
    np.testing.assert_allclose(ours.log_likelihood, theirs.log_likelihood, atol=0.3, rtol=0)
    assert cli("loglike", *options, "--method", "latent").is_refusal("use mc or kde")


def test_kde_is_the_integral_of_a_binned_kernel_density(reference):
    """Of a wide event with few samples, whose smoothing is far above the tolerance."""
    rng, population = np.random.default_rng(0), Population.at(PEAKED)
    distance = np.exp(rng.normal(1.5, 0.5, 30))
    samples = Draws(
        rng.uniform(50, 70, 30), rng.uniform(30, 50, 30), distance, 2 * np.log(distance)
    )
    events = Events(samples, np.array([0, 30]), 1.0, 60)
    z = population.cosmology.redshift(distance)
    weight = population.mass.primary_factor(samples.mass_1_det / (1 + z)) / distance**2
    weight *= population.mass.secondary_factor(samples.mass_2_det / (1 + z))
    effective = weight.sum() ** 2 / (weight @ weight)
    width = effective**-0.2 * np.sqrt(np.cov(z, aweights=weight, ddof=0))

    step = np.ptp(z) / 200
    binned = z.min() + step * (np.minimum((z - z.min()) // step, 199) + 0.5)

    def smoothed(u):
        at = np.maximum(binned + width * u, 1e-9)
        rate = population.distance_factor(at, population.cosmology.luminosity_distance(at))
        return 0.75 * (1 - u**2) * np.mean(weight * rate)

    expected = np.log(quad(smoothed, -1, 1)[0])
    for kernel in "numba", "jax":
        kde = KernelDensity.of(events, reference[1], kernel)
        assert kde.evaluate(row(PEAKED)).event_terms == pytest.approx(expected, abs=2e-3)
        assert kde(row(PEAKED)).min_n_eff_event == pytest.approx(effective, rel=1e-3)
    assert (
        abs(MonteCarlo.of(events, reference[1]).evaluate(row(PEAKED)).event_terms - expected) > 0.01
    )


@pytest.fixture(scope="module")
def kde_kernels(reference):
    return [KernelDensity.of(*reference, kernel) for kernel in ("numba", "jax")]


@given(points)
def test_kde_agrees_between_jax_and_numba_and_is_never_nan(kde_kernels, point):
    numba, on_jax = (kde.evaluate(row(point)).event_terms for kde in kde_kernels)
    assert not np.isnan(numba).any()
    np.testing.assert_allclose(numba, on_jax, rtol=1e-3, atol=5e-3)


def test_kde_gives_the_brute_force_posterior(reference, narrow):
    narrow.check(result := fit(KernelDensity.of(*reference), narrow.settings("kde"), Run.start(0)))
    assert result.outcome.diagnostics["log_evidence"] == pytest.approx(narrow.log_evidence, abs=0.2)


def test_a_method_and_a_sampler_that_do_not_go_together_are_refused(cli, tmp_path):
    options = "fit", "--events", "e", "--injections", "i", "--out", tmp_path / "out"
    assert cli(*options, "--method", "latent", "--sampler", "emcee").is_refusal("gibbs or nuts")
    assert cli(*options, "--method", "kde", "--sampler", "nuts").is_refusal("smc, emcee or pocomc")
    assert Config(fit={"sampler": "emcee"}).of_fit("latent").sampler == "gibbs"
    assert Config(fit={"latent_sampler": "NUTS"}).of_fit("latent").sampler == "nuts"
