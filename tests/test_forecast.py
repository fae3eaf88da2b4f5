"""Forecasts: their Gaussians against exact ones, and their errors against a catalogue's."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

from sirenmdc import api
from sirenmdc.audit.universe import simulate
from sirenmdc.config.schema import Config
from sirenmdc.forecast import catalogue
from sirenmdc.forecast.gaussian import FreeParameters
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.models.parameters import NAMES, PAPER_LIKE

TRUTH = np.array([PAPER_LIKE[name] for name in NAMES])


def free_parameters(**settings):
    fit = Config(**settings).of_fit("mc")
    return FreeParameters(fit.model, fit.priors)


def test_the_priors_enter_as_they_would_a_fit():
    free = free_parameters(priors={"Om0": {"mean": 0.23, "sigma": 0.01}, "z_p": 2})
    information = np.diag(
        [{"H0": 1 / 4, "Om0": 1e4, "kappa": 1 / 25}.get(NAMES[i], 0) for i in free.columns]
    )
    sigma = dict(
        zip(NAMES, free.deviations(TRUTH, free.covariance(TRUTH, information)), strict=True)
    )
    expected = {"H0": 2, "Om0": 0.01 / 2**0.5, "z_p": 0, "gamma": 15 / 12**0.5}
    expected["kappa"] = truncnorm(-3 / 5, 17 / 5, scale=5).std()
    assert {name: sigma[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_a_wall_narrows_what_is_correlated_with_its_parameter():
    free = free_parameters(priors=PAPER_LIKE | {"H0": [20, 200], "Om0": [0.2, 0.3], "R0": 19.66})
    covariance = np.array([[100, -0.95], [-0.95, 0.01]])
    draws = np.random.default_rng(0).multivariate_normal(TRUTH[:2], covariance, 400_000)
    inside = draws[(draws[:, 1] > 0.2) & (draws[:, 1] < 0.3)]
    assert free.covariance(TRUTH, np.linalg.inv(covariance)) == pytest.approx(
        np.cov(inside.T), rel=0.02
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--network", "et-2l+ce"], "ce-40km"),
        (["--years", "0"], "years"),
        (["--cut", "nan"], "cuts"),
        (["--set", "duty_cycle=85"], "duty_cycle"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, tmp_path, arguments, words):
    assert cli("forecast", "--out", tmp_path / "out", *arguments).is_refusal(words)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def _small(monkeypatch, response_file):
    """The fixture of the tables has left them in the cache."""
    monkeypatch.setattr(catalogue, "EVENTS", 8192)


@pytest.mark.slow
@pytest.mark.usefixtures("_small")
def test_the_information_is_that_of_a_catalogue_with_exact_posteriors(cli, tmp_path, response):
    """With one parameter free at a time. The catalogue's own noise is 3% at most."""
    config = Config(blind=False, observing_time_yr=0.3, pe={"samples": 200})
    events = simulate(api.Population.at(PAPER_LIKE), config, response, 0).events
    halves = Nodes.of_events(events._replace(offsets=np.arange(2 * len(events.offsets) - 1) * 100))
    scores = catalogue.Integrals(halves, api.Model()).scores(*free_parameters().neighbours(TRUTH))
    for name in "alpha", "mu_g", "gamma":
        fixed = [f"--set=priors.{k}={v}" for k, v in PAPER_LIKE.items() if k != name]
        cases = "--years", 0.3, "--years", 0.03, "--cut", 60
        outcome = cli("forecast", "--out", tmp_path, *cases, *fixed)
        short, long = pd.read_csv(tmp_path / "forecast.csv").to_dict("records")
        information = scores[NAMES.index(name)].prod(axis=1).sum()
        assert long[f"sigma_{name}"] == pytest.approx(information**-0.5, rel=0.1)
        assert short[f"sigma_{name}"] == pytest.approx(10**0.5 * long[f"sigma_{name}"], rel=0.01)
    assert long["n_events"] == pytest.approx(len(events.offsets) - 1, rel=0.06)
    assert (short["too_few_events"], long["too_few_events"]) == (True, False)
    assert "0.03 yr, S/N > 60" in outcome.out
    assert "too few" in (tmp_path / "index.html").read_text()
    assert "hubble_bias" not in long


@pytest.mark.slow
@pytest.mark.usefixtures("_small")
def test_a_wrong_model_has_a_bias_and_one_that_holds_the_truth_has_none():
    def forecast(mu_z):
        settings = {"fiducial.model.mass": "moving-peak", "fiducial.values.mu_z": mu_z}
        settings |= {"fit.model.mass": "power-law-peak", "lensing": True}
        return api.forecast(years=1, cuts=60, settings=settings).iloc[0]

    still, moving = forecast(0), forecast(1)
    assert abs(still.hubble_bias) < 0.05 * still.hubble_precision
    # A peak that rises with redshift is taken for more redshift at each distance.
    assert moving.hubble_bias > 2 * moving.hubble_precision
