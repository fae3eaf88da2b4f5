"""The check of a fit's model: its false alarms, the faults that it finds, and what it says."""

import json

import numpy as np
import pytest
from scipy.stats import binom
from test_report import posterior, ridge

from sirenmdc.audit.checks import false_alarms
from sirenmdc.inference.diagnostics import score_test
from sirenmdc.inference.diagnostics.model_check import check_model
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.io.model_check import FALSE_ALARMS
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.departures import mass_drift
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.models.registry import BUILT_IN, Model
from sirenmdc.report import page
from sirenmdc.report.model_check import model_tests
from sirenmdc.report.results import results_text
from sirenmdc.report.story import Story

STANDARD = Population.at(PAPER_LIKE)
N_INJECTIONS, N_SAMPLES, ERRORS = 200_000, 200, np.array([0.03, 0.1])


@pytest.fixture(scope="module")
def injections():
    """Every merger is detected, and the injections are drawn from the standard population."""
    drawn = STANDARD.draw(np.random.default_rng(0).random((N_INJECTIONS, 3)))
    density = STANDARD.rate(*drawn) / STANDARD.yearly_count()
    found = Draws(*(x[density > 0] for x in drawn), np.log(density[density > 0]))
    return Injections(found, N_INJECTIONS)


def checked(sources, injections, rng):
    """Check the standard model, with a cloud about the paper-like point for its posterior.

    The total mass and the distance have lognormal errors, and a prior that is flat in the logs.
    """
    count = len(sources[0])
    offsets = (rng.normal(size=(count, 1, 2)) + rng.normal(size=(count, N_SAMPLES, 2))) * ERRORS
    samples = (np.transpose(sources)[:, None] * np.exp(offsets[..., [0, 0, 1]])).reshape(-1, 3)
    draws = Draws(*samples.T, -np.log(samples).sum(axis=1))
    events = Events(draws, N_SAMPLES * np.arange(count + 1), 1.0, 0.0)
    likelihood = MonteCarlo.of(events, injections)
    widths = np.array([8, 8, 1, 8, 5, 2, 3, 2, 5, 8, 5, 8, 5, 1]) / np.sqrt(100 * max(count, 300))
    points = np.array([PAPER_LIKE[name] for name in NAMES]) * rng.normal(1, widths, (200, 14))
    return check_model(likelihood, likelihood, points, rng)


def failures(diagnostics):
    return {one.test: one for one in model_tests(diagnostics) if not one.passed}


@pytest.mark.parametrize("count", [30, 3000])
def test_the_right_model_passes(injections, count):
    """False alarms: 1 in 100."""
    rng = np.random.default_rng(1)
    assert not failures(checked(STANDARD.draw(rng.random((count, 3))), injections, rng))


@pytest.mark.parametrize("drift", [-2.0, 2.0])
def test_a_moving_peak_fails_with_its_place_and_the_way_that_it_moves_the_expansion(
    injections, drift
):
    """A peak that rises looks too far away, so H is too high, and mending must lower it."""
    rng = np.random.default_rng(2)
    point = PAPER_LIKE | {"mu_z": drift, "mu_g": PAPER_LIKE["mu_g"] - 2 * drift}
    sources = Population.at(point, Model(mass="moving-peak")).draw(rng.random((10_000, 3)))
    test = failures(checked(sources, injections, rng))["mass evolution"]
    assert (test.departure, round(test.place)) == ("drift", 37)
    assert test.significance * drift > 0
    assert ("rises" if drift > 0 else "falls") in test.message


@pytest.mark.parametrize(("test", "place"), [("mass structure", 18), ("rate shape", 0.8)])
def test_a_gap_fails_the_test_that_is_meant_for_it(injections, test, place):
    rng = np.random.default_rng(3)
    sources = np.array(STANDARD.draw(rng.random((6000, 3))))
    z = STANDARD.cosmology.redshift(sources[2])
    coordinate = sources[0] / (1 + z) if test == "mass structure" else z
    kept = abs(coordinate / place - 1) > (0.08 if test == "mass structure" else 0.25)
    found = failures(checked(sources[:, kept], injections, rng))[test]
    assert found.place == pytest.approx(place, rel=0.1)
    assert "fewer mergers" in found.message


def toy_residuals(count, rng, tilt=0.0):
    """x is exponential, and measured exactly. The fitted score is x, and the departures are bins.

    The last bins expect far less than one event, and the injections are only five for each event.
    """

    def scores(x):
        return np.column_stack([x / np.sqrt(count), x.astype(int)[:, None] == np.arange(12)])

    found = score_test.WeightedMoments(13)
    found.add(scores(rng.exponential(size=5 * count)), np.full(5 * count, 0.2 / count))
    events = scores(rng.exponential(size=count) + tilt * (rng.random(count) < 0.1))
    return score_test.regress(score_test.moments(events, events.T @ events, found), 1)


@pytest.mark.parametrize("count", [30, 300, 3000])
def test_heavy_tailed_scores_and_few_injections_give_no_extra_false_alarms(count):
    """False alarms: 1 in 1,000 for each count."""
    rng = np.random.default_rng(4)
    residuals = [toy_residuals(count, rng)[0] for _ in range(500)]
    joint = np.array([one.joint_p_value() for one in residuals])
    alone = np.array([12 * one.separate_p_values().min() for one in residuals])
    assert max(np.sum(joint < 0.01), np.sum(alone < 0.01)) <= binom.isf(5e-4, 500, 0.01)
    if count == 3000:
        assert np.std([one.significances[1] for one in residuals]) == pytest.approx(1, abs=0.12)
        assert toy_residuals(count, rng, tilt=2.0)[0].joint_p_value() < 1e-4


def test_mending_moves_the_fit_as_a_refit_would():
    """For an exponential, Cov(x, [x < 1]) / Var(x) is -1/e, and the fit must make up for that."""
    response = toy_residuals(40_000, np.random.default_rng(5))[1]
    assert response[0, 0] / np.sqrt(40_000) == pytest.approx(np.exp(-1), rel=0.07)


def test_mending_undoes_the_bias_of_a_fault_that_spans_two_departures():
    """An exponential of unit scale has too few events from 2 to 4, so the fit is too low."""
    rng = np.random.default_rng(6)
    x = rng.exponential(size=200_000)
    x = x[(abs(x - 3) > 1) | (rng.random(len(x)) < 0.85)]
    scale, unit = x.mean(), 1 / np.sqrt(len(x))

    def scores(x):
        return np.column_stack([unit * x / scale, x.astype(int)[:, None] == [2, 3]])

    found = score_test.WeightedMoments(3)
    found.add(scores(rng.exponential(scale, 10**6)), np.full(10**6, 1e-6))
    moments = score_test.moments(scores(x), scores(x).T @ scores(x), found)
    residuals, response = score_test.regress(moments, 1)
    both, one = (
        score_test.mend(residuals, unit * response.T, np.array([True, second]))[0][0]
        for second in (True, False)
    )
    assert both == pytest.approx(-np.log(scale), rel=0.25)
    assert one < 0.5 * both


def test_the_verdict_is_stored_printed_and_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_FIGURES", {})
    old = posterior("kde", ridge(np.random.default_rng(0), 300))
    record = {
        "model_p_value": np.array([0.5, 0.006, 0.002]),
        "model_departure": np.array([b"mass", b"drift", b"rate"]),
        "model_place": np.array([10, 36.8, 1]),
        "model_significance": np.array([1, -3.1, 3]),
        "model_hubble_shift": np.log([[1, 1, 1, 1.25, 1, 1]] * 3),
        "model_hubble_shift_error": np.full((3, 6), 0.04),
    }
    new = posterior("mc", old.samples)
    new._replace(diagnostics=new.diagnostics | record).write(tmp_path / "fit.h5")
    new = Posterior.read(tmp_path / "fit.h5")
    assert "model check: not run" in results_text(old)
    assert "model check: FAILED" in results_text(new)
    assert "37 solar masses falls with redshift" in results_text(new)

    def verdict(*fits):
        provenance = page.Provenance("c", "s", False, False, False, None)
        text = page.write_report(Story(fits, 1), provenance, tmp_path).read_text()
        return text, json.loads((tmp_path / "summary.json").read_text())["verdict"]["model"]

    assert verdict(old)[1] == {"passed": None, "rows": []}
    text, found = verdict(old, new)
    assert found["passed"] is False
    assert [test["passed"] for test in found["rows"][0]["tests"]] == [True, False, True]
    assert "<strong>+25.0% +/- 5.0%</strong>" in text


@pytest.mark.parametrize(("failing", "passed"), [(4, True), (5, False)])
def test_a_calibration_allows_four_false_alarms_in_a_hundred(failing, passed):
    assert sum(FALSE_ALARMS.values()) == pytest.approx(0.01)
    p_values = np.full((100, 3), 0.008)
    p_values[:failing, :2] = 0.001
    (row,) = false_alarms(p_values).rows
    assert (row.value, row.limit, row.passed) == (failing, 4, passed)


@pytest.mark.parametrize("mass", BUILT_IN["mass"])
def test_every_mass_model_has_features_that_can_drift(mass):
    model = Model(mass=mass)
    point = {name: np.mean(one.drawn or one.prior) for name, one in model.parameters.items()}
    fitted = Population.at(point | PAPER_LIKE, model).mass
    masses = np.geomspace(2, 400, 300)
    basis = mass_drift(masses, np.full(300, 3.0), fitted)
    assert 1 < abs(basis).max() < 50
    assert not mass_drift(masses, np.ones(300), fitted).any()
