"""Weak lensing: in the simulation, in the likelihood and in the files."""

import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from sirenmdc.api import PAPER_LIKE, Likelihood, Population, UserError
from sirenmdc.config.schema import Config
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.fit import METHODS, fit
from sirenmdc.inference.likelihood.lensing import Lens
from sirenmdc.io.catalogs import Draws
from sirenmdc.io.events import EventsFile
from sirenmdc.simulate.sources import Arrivals, draw_sources

POPULATION = Population.at(PAPER_LIKE)
PLACES = np.array([[90.0, 80.0, 16.0], [190.0, 150.0, 40.0], [24.0, 21.0, 16.0], [55.0, 40.0, 3.0]])


@pytest.mark.parametrize(("z", "scatter"), [(1, 0.029), (2, 0.061), (5, 0.128)])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_distances_scatter_as_the_formula_says(z, scatter, scale):
    count, true = 40_000, POPULATION.cosmology.luminosity_distance(z)
    sources = draw_sources(POPULATION, 0, range(1)).take(np.zeros(count, int))
    sources = sources._replace(luminosity_distance=np.full(count, true))
    unit = (np.arange(count)[:, None] + 0.5) / count
    arrivals = Arrivals.of(sources, POPULATION, Config(lensing=True, lensing_scale=scale), unit)
    apparent = arrivals.sources.luminosity_distance
    assert np.std(np.log(apparent)) == pytest.approx(scale * scatter, abs=5e-4)
    assert np.mean((true / apparent) ** 2) == pytest.approx(1, abs=1e-4)
    assert arrivals.true_distance == pytest.approx(true)


def apparent_rate(population, mass_1, mass_2, distance):
    """The integral over mu of sqrt(mu) p(mu | z) times the rate at sqrt(mu) times the distance."""
    log_mu, step = np.linspace(-2, 2, 8001, retstep=True)
    true = distance * np.exp(log_mu / 2)
    z = population.cosmology.redshift(true)
    width = 2 * 0.066 * ((1 - (1 + z) ** -0.25) / 0.25) ** 1.8
    density = norm.pdf(log_mu, -(width**2) / 2, width)
    return step * np.sum(np.exp(log_mu / 2) * density * population.rate(mass_1, mass_2, true))


def sharp_events():
    """Events that are measured exactly, so that each one's integral is the rate at its place."""
    names = "mass_1_det", "mass_2_det", "luminosity_distance"
    jitter = np.exp(1e-4 * np.random.default_rng(0).standard_normal((len(PLACES), 3, 6000)))
    events = [
        dict(zip(names, one, strict=True), log_prior=np.zeros(6000))
        for one in PLACES[..., None] * jitter
    ]
    found = {name: events[0][name] for name in names} | {"log_draw_density": np.zeros(6000)}
    return Likelihood.from_arrays(events, found, 6000, 1.0, lensing_scale=1.0)


@pytest.mark.parametrize("H0", [55.0, 64.8, 75.0])
def test_the_likelihood_integrates_over_the_magnification_under_the_trial_cosmology(H0):
    point, likelihood = PAPER_LIKE | {"H0": H0}, sharp_events()
    expected = np.log([apparent_rate(Population.at(point), *place) for place in PLACES])
    assert likelihood.event_terms(point) == pytest.approx(expected, abs=3e-3)
    assert likelihood.estimate(point).n_expected == pytest.approx(np.exp(expected[0]), rel=3e-3)
    assert abs(likelihood.ignoring_lensing().event_terms(point) - expected).max() > 0.03


@pytest.mark.slow
def test_the_gradient_follows_the_lens_too():
    likelihood, row = sharp_events(), np.array(list(PAPER_LIKE.values()))
    steps = 0.004 * np.diag(row)[:2]
    rise = likelihood.estimate(row + steps)[0] - likelihood.estimate(row - steps)[0]
    assert likelihood.gradient(row)[:2] == pytest.approx(rise / steps.sum(axis=1) / 2, rel=0.005)


@given(st.floats(20, 200), st.floats(0.01, 0.99), st.floats(0.1, 2), st.floats(-4, 5))
def test_any_lens_gives_positive_weights(H0, Om0, scale, log_distance):
    lens = Lens(Population.at(PAPER_LIKE | {"H0": H0, "Om0": Om0}).cosmology, scale)
    ones = np.ones(33461)
    assert np.isfinite(lens.undo_draws(Draws(ones, ones, 10**log_distance * ones, ones))).all()


@pytest.fixture
def lensed(data, tmp_path):
    with h5py.File(shutil.copyfile(data / "events.h5", tmp_path / "lensed.h5"), "a") as file:
        file.attrs["lensing_scale"] = 1.0
    return tmp_path / "lensed.h5"


def test_loglike_allows_for_lensing_unless_told_not_to(cli, data, lensed, tmp_path):
    (tmp_path / "c.yaml").write_text("fit: {lensing: false}")
    points = tmp_path / "points.csv"
    points.write_text(",".join(PAPER_LIKE) + "\n" + ",".join(map(str, PAPER_LIKE.values())))

    def loglike(events, *more):
        given = "--injections", data / "injections.h5", "--points", points, *more
        assert cli("loglike", "--events", events, *given, "--out", tmp_path / "o.csv").status == 0
        return (tmp_path / "o.csv").read_text()

    plain = loglike(data / "events.h5")
    assert loglike(lensed, "--config", tmp_path / "c.yaml") == plain != loglike(lensed)


def test_export_and_import_do_not_lose_the_lensing(cli, data, lensed, tmp_path):
    out, found = tmp_path / "out", data / "injections.h5"
    export = "export", "--format", "chimera", "--injections", found, "--out", out, "--events"
    assert "lensed" in cli(*export, lensed).err
    assert "apparent" in (out / "LENSED.txt").read_text()
    assert "lensed" not in cli(*export, data / "events.h5").err
    assert not (out / "LENSED.txt").exists()

    options = "--snr-cut", 60, "--observing-time", 1, "--out", tmp_path / "joined.h5"
    assert cli("import", lensed, *options).status == 0
    assert EventsFile(tmp_path / "joined.h5").lensing_scale == 1
    with h5py.File(lensed, "a") as file:
        file.attrs["lensing_scale"] = -1.0
    with pytest.raises(UserError, match="lensing_scale"):
        EventsFile(lensed)


@pytest.mark.slow
def test_a_fit_holds_the_lens_of_its_own_cosmology(reference, narrow):
    full = METHODS["mc"].estimator.of(reference[0]._replace(lensing_scale=2.0), reference[1])
    result = fit(full, narrow.settings(effective_samples=100), Run.start(0))
    points = result.outcome.points[:16]
    held, ignored = (one(points).log_likelihood for one in (result.full, full.ignoring_lensing()))
    exact = full(points).log_likelihood
    assert abs(held - exact).mean() < 0.3 * abs(ignored - exact).mean()
