"""`kde` and `latent` against `mc`, and `latent`'s parts against what they stand for."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.integrate import quad
from strategies import points

from sirenmdc.config.schema import Config
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.fit import fit
from sirenmdc.inference.latent import setup
from sirenmdc.inference.latent.mixtures import Frames, fit_mixtures
from sirenmdc.inference.latent.smooth import Smoothing
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import Grid
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.search import explore
from sirenmdc.inference.target import FitError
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
        assert kde.event_terms(row(PEAKED)) == pytest.approx(expected, abs=2e-3)
        assert kde(row(PEAKED)).min_n_eff_event == pytest.approx(effective, rel=1e-3)
    assert abs(MonteCarlo.of(events, reference[1]).event_terms(row(PEAKED)) - expected) > 0.01


@pytest.fixture(scope="module")
def kde_kernels(reference):
    return [KernelDensity.of(*reference, kernel) for kernel in ("numba", "jax")]


@given(points)
def test_kde_agrees_between_jax_and_numba_and_is_never_nan(kde_kernels, point):
    numba, on_jax = (kde.event_terms(row(point)) for kde in kde_kernels)
    assert not np.isnan(numba).any()
    np.testing.assert_allclose(numba, on_jax, rtol=1e-3, atol=5e-3)


def test_mixtures_take_any_prior_any_number_of_samples_and_several_modes():
    """Each event's likelihood is the same: two modes in distance. Their priors are not."""
    rng, parts = np.random.default_rng(0), []
    for count, log_prior in (3000, lambda d: 2 * np.log(d)), (12_000, lambda d: -0.4 * d):
        distance = np.where(rng.random(200_000) < 0.5, 3, 6) * np.exp(rng.normal(0, 0.08, 200_000))
        chance = np.exp(log_prior(distance))
        distance = rng.choice(distance, count, p=chance / chance.sum())
        masses = np.sort(rng.normal(30, 2, (2, count)), axis=0)[::-1]
        parts.append([*masses, distance, log_prior(distance)])
    nodes = Nodes.of_events(Events(Draws(*np.hstack(parts)), np.array([0, 3000, 15_000]), 1, 60))
    nodes = nodes.sorted_subset(np.arange(2))
    frames, mixtures = fit_mixtures(nodes, np.arange(2), 2)
    assert np.all((mixtures.sizes >= 2) & (mixtures.sizes < 8))
    draws = mixtures.draw(2**14, rng)
    log_1, log_2, log_distance, log_prior = Frames(*(f[..., None] for f in frames)).place(draws)

    def mean(values):
        return np.average(values, axis=1, weights=np.exp(log_prior.min() - log_prior))

    assert mean(log_distance > np.log(4.2)) == pytest.approx(0.5, abs=0.04)
    assert np.all(mean(abs(log_distance - np.log(4.24)) < 0.05) < 0.01)
    assert mean(np.exp(log_1) - np.exp(log_2)) == pytest.approx(4 / np.sqrt(np.pi), rel=0.06)


@pytest.fixture(scope="module")
def smooth_rate():
    smoothing = Smoothing.of(row(PAPER_LIKE), 0.005, Grid(-3, 5, 0))

    def log_rate(point, logs):
        return smoothing.tables(point, smoothing.kernel())(*logs.astype("f4"))

    with jax.enable_x64(True):
        yield jax.jit(log_rate), jax.jit(jax.grad(lambda *a: log_rate(*a).sum(), argnums=(0, 1)))


def test_the_smooth_rate_is_the_models_away_from_its_edges(smooth_rate):
    population = Population.at(PAPER_LIKE)
    sources = population.draw(np.random.default_rng(0).uniform(0.02, 0.98, (2000, 3)))
    error = smooth_rate[0](row(PAPER_LIKE)[0], np.log(sources)) - np.log(population.rate(*sources))
    assert abs(np.median(error)) < 2e-3
    assert np.quantile(abs(error), 0.9) < 0.02


def test_the_smooth_rate_keeps_a_narrow_peaks_width(smooth_rate):
    point = PAPER_LIKE | {"sigma_g": 1.0, "lambda_g": 0.5}
    mass = np.linspace(31, 42, 200)
    sources = np.array(np.broadcast_arrays(mass, 20, 0.01))
    smooth = np.exp(smooth_rate[0](row(point)[0], np.log(sources)))
    ours, true = (np.cov(mass, aweights=w) for w in (smooth, Population.at(point).rate(*sources)))
    assert ours == pytest.approx(true, rel=0.03)


@given(points)
def test_the_smooth_rate_has_a_finite_gradient_everywhere(smooth_rate, point):
    logs = np.random.default_rng(0).uniform(-4, 7, (3, 2000))
    assert np.isfinite(smooth_rate[0](row(point)[0], logs)).all()
    assert all(np.isfinite(part).all() for part in smooth_rate[1](row(point)[0], logs))


def test_kde_and_latent_give_the_brute_force_posterior(reference, narrow):
    for method, estimator in ("kde", KernelDensity), ("latent", MonteCarlo):
        result = fit(estimator.of(*reference), narrow.settings(method), Run.start(0))
        narrow.check(result.points, result.diagnostics)
    assert result.diagnostics["r_hat"] < 1.01
    assert result.diagnostics["divergent_fraction"] < 0.005


def test_the_score_test_stops_mixtures_that_are_off(reference, narrow, monkeypatch):
    """They are planted 20% too far away."""

    def displaced(*arguments, **options):
        frames, mixtures = fit_mixtures(*arguments, **options)
        return frames._replace(origin=frames.origin + np.array([[0], [0], [0.2]])), mixtures

    monkeypatch.setattr(setup, "fit_mixtures", displaced)
    monkeypatch.setattr(setup, "_LEVELS", 1)
    with pytest.raises(FitError, match="mixtures would move the fit"):
        fit(MonteCarlo.of(*reference), narrow.settings("latent"), Run.start(0))


def test_nuts_starts_at_finite_energies_and_is_offered_nothing_for_leaving(reference, narrow):
    """The events say little against a higher m_high, so the count must hold far above it."""
    priors = Config(priors=narrow.priors | {"m_high": [50, 1000]}).main_priors
    full, prior, run = MonteCarlo.of(*reference), Prior(priors), Run.start(0)
    stage = next(explore(full, prior, run, compressed=True))
    low = stage._replace(cloud=stage.cloud.copy())
    low.cloud[:, 2] = np.log(run.rng().normal(120, 2, len(low.cloud)))
    assert prior.points(setup._outliers(low))[:, list(PAPER_LIKE).index("m_high")].max() > 180
    proposal = next(setup.proposals(full, low, run, compressed=True))
    far = low.cloud[:8].copy()
    far[:, 2] = np.log(900)
    assert abs(proposal.approximate(far) - proposal.exact.log_likelihood(far)).max() < 1
    potential = proposal.sample._potential
    with jax.enable_x64(True):
        for vector in proposal.sample._first:
            (energy, _), force = potential.gradient(potential.data, vector)
            assert np.isfinite([energy, force.sum()]).all()


def test_a_method_and_a_sampler_that_do_not_go_together_are_refused(cli, tmp_path):
    options = "fit", "--events", "e", "--injections", "i", "--out", tmp_path / "out"
    assert cli(*options, "--method", "latent", "--sampler", "emcee").is_refusal("takes nuts")
    assert cli(*options, "--method", "kde", "--sampler", "nuts").is_refusal("smc, emcee or pocomc")
    assert Config(fit={"sampler": "emcee"}).of_fit("latent").sampler == "nuts"
