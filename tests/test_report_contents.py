"""What a report says of the run, of its limits and of the outside entries."""

import json
import re
from html import unescape

import numpy as np
import pytest
from scipy.stats import kstest, norm
from test_report import posterior, ridge

from sirenmdc.models.parameters import PAPER_LIKE, PARAMETERS
from sirenmdc.report import page
from sirenmdc.report.design import Design
from sirenmdc.report.figures.corners import corner_plot
from sirenmdc.report.figures.entries import entries_plot
from sirenmdc.report.judgement import agreement, joint_p_value
from sirenmdc.report.page import Provenance, write_report
from sirenmdc.report.ranking import crps
from sirenmdc.report.story import Story

SETTINGS = {
    "network": "et-triangle",
    "snr_floor": 20.0,
    "snr.backend": "gwfast",
    "pe.model": "fisher_at_truth",
    "fiducial.model": {"mass": "<b>mine.py:Own"},
}
TRUE_PIVOT = 64.8 * np.sqrt(0.23 * 2.5**3 + 0.77)


def ours(count=1000):
    fit = posterior("mc", ridge(np.random.default_rng(0), count))
    priors = {name: one.prior for name, one in PARAMETERS.items()} | {"gamma": [0, 15, 3, 1]}
    fit.attributes["settings"] = json.dumps({"priors": priors, "effective_samples": 777})
    return fit


def entry(team, names, bias=0.0, error=0.02):
    """Its ln H(1.5) is Gaussian, with that bias and error."""
    rng = np.random.default_rng(len(names))
    samples = {name: PAPER_LIKE.get(name, 1) * rng.normal(1, 0.04, 2000) for name in names}
    if "H0" in names:
        pivot = TRUE_PIVOT * np.exp(bias + error * norm.ppf((np.arange(2000) + 0.5) / 2000))
        samples["H0"] = pivot / np.sqrt(1 + samples["Om0"] * (2.5**3 - 1))
    fit = posterior("own", samples)
    fit.attributes["team"] = team
    return fit


def ten_teams():
    others = ["mu_g", "alpha", "beta", "gamma", "R0", "kappa", "sigma_g", "z_p", "m_break", "Xi0"]
    teams = [
        entry(f"team{i}", ["H0", "Om0", *others[i : 2 * i + 1], f"own_{i}"], 0.01 * (7 - i))
        for i in range(7)
    ]
    return [
        *teams,
        entry("overconfident", ["H0", "Om0"], 0.03, 0.001),
        entry("vague", ["H0", "Om0", "alpha"], 0, 0.4),
        entry("masses-only", ["mu_g", "alpha"]),
    ]


@pytest.fixture
def report(tmp_path, monkeypatch):
    """The page's text and summary.json, without the figures."""
    monkeypatch.setattr(page, "_FIGURES", {})

    def write(story, design=None):
        provenance = Provenance("0", "0", False, False, False, 9)
        html = write_report(story, provenance, tmp_path, design).read_text()
        text = " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())
        return text, json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)

    return write


def test_the_report_opens_with_what_was_run(report):
    text, summary = report(Story([ours()], 0.25), Design(SETTINGS))
    opening = text[: text.index("Verdict")]
    for words in (
        "Network et-triangle",
        "0.25 yr",
        "IMRPhenomHM, from GWFAST",
        "fisher_at_truth",
        "mass <b>mine.py:Own",
        "Fitted model cosmology lcdm",
        "H0 km/s/Mpc uniform in [20, 200] unrecorded",
        "gamma Gaussian, 3 ± 1, in [0, 15]",
    ):
        assert words in opening
    assert summary["draw_bounds"] is None
    assert summary["verdict"]["convergence"]["rows"][0]["limit"] == 777


def test_both_reports_show_the_draw_and_the_custodians_what_was_hardly_blind(report):
    """The posterior's deviations are 0.10 in alpha and 1.09 in mu_g."""
    bounds = {"alpha": (3.25, 3.75), "mu_g": (30, 40)}
    design = Design(SETTINGS, bounds, {"alpha": 0.18, "mu_g": 2.4})
    text, summary = report(Story([ours()], 1), design)
    assert "[3.25, 3.75]" in text
    assert (summary["draw_bounds"]["mu_g"], summary["hardly_blind"]) == ([30, 40], None)
    text, summary = report(Story([ours()], 1, truth=PAPER_LIKE), design)
    assert "[3.25, 3.75]" in text
    assert "Hardly blind: alpha." in text
    assert [row["parameter"] for row in summary["hardly_blind"]] == ["alpha"]


def test_the_report_has_the_doubts_that_fit_prints(report):
    fit = ours()
    fit.samples["kappa"] = np.linspace(0, 20, 1000)
    text, summary = report(Story([fit], 1))
    (doubt,) = summary["fits"][0]["doubts"]
    assert (doubt["kind"], doubt["subjects"]) == ("fills prior", ["kappa"])
    assert doubt["message"] in text
    assert summary["fits"][0]["parameters"]["kappa"]["high_90"] == pytest.approx(19)


def test_the_limit_shown_is_the_one_applied(report):
    """With few samples, a difference far past the nominal 0.25 passes."""
    first, second = ours(100), ours(100)
    second.attributes["method"] = "kde"
    second.samples["alpha"] += 0.6 * first.samples["alpha"].std()
    row = agreement(first, second)
    assert row["passed"]
    assert row["median"]["parameter"] == "alpha"
    assert row["median"]["limit"] == pytest.approx(0.25 + 3 * 1.25 * np.sqrt(2 / 100))
    assert "alpha 0.78" in report(Story([first, second], 1))[0]


def gaussian_crps(bias, error):
    z = bias / error
    return error * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))


def test_entries_are_ranked_by_the_crps_once_unblinded(report):
    assert crps(np.full(5, 3.0), 1) == 2
    fits = [ours(), *ten_teams()]
    assert report(Story(fits, 1))[1]["ranking"] == []
    text, summary = report(Story(fits, 1, truth=PAPER_LIKE))
    expected = {f"team{i}": gaussian_crps(0.01 * (7 - i), 0.02) for i in range(7)}
    expected |= {"overconfident": gaussian_crps(0.03, 0.001), "vague": gaussian_crps(0, 0.4)}
    *scored, last = summary["ranking"]
    assert {row["team"]: row["crps"] for row in scored} == pytest.approx(expected, rel=2e-3)
    assert [row["team"] for row in scored] == sorted(expected, key=expected.get)
    assert [row["rank"] for row in scored] == list(range(1, 10))
    assert (last["team"], last["rank"]) == ("masses-only", None)
    assert f"team6-own, S/N > 60 1 {expected['team6']:.4f}" in text


def test_the_figure_has_every_team_in_each_parameter_that_it_fitted():
    teams = ten_teams()
    table = entries_plot(Story([ours(), *teams], 1, truth=PAPER_LIKE)).numbers
    for team in teams:
        shown = table[table.series == f"{team.name}, S/N > 60"].set_index("panel").y
        assert set(shown.index) - {"H(1.5)"} == set(team.samples)
        assert shown.iloc[-1] == pytest.approx(np.median(team.samples[shown.index[-1]]))


def test_a_hundred_parameters():
    """False alarms: 1 in 1,000."""
    rng = np.random.default_rng(0)

    def draws(count):
        knots = rng.normal(size=(86, count)).cumsum(axis=0)
        return ridge(rng, count) | {f"mass_knot_{i:02}": row for i, row in enumerate(knots)}

    samples, truths = draws(1000), draws(40)
    truths = [{name: column[i] for name, column in truths.items()} for i in range(40)]
    assert kstest([joint_p_value(samples, truth) for truth in truths], "uniform").pvalue > 1e-3
    # The knot has an error of 7, but of only 0.7 once its neighbours are known.
    kinked = truths[0] | {"mass_knot_50": truths[0]["mass_knot_50"] + 10}
    assert joint_p_value(samples, kinked) < 0.01
    labels = [
        text.get_text() for text in corner_plot(Story([posterior("mc", samples)], 1)).figure.texts
    ]
    assert not any("knot" in label for label in labels)
