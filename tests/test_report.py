"""The report's numbers where the answers are known, and its page on a stored challenge."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.report.densities import CosmologyDensity
from sirenmdc.report.figures.maps import maps_plot
from sirenmdc.report.judgement import joint_p_value, judge
from sirenmdc.report.page import Provenance, write_report
from sirenmdc.report.statistics import hubble_figures
from sirenmdc.report.story import Story, hubble_draws

FIGURES = [
    "catalogue",
    "timing",
    "corner",
    "cuts",
    "hubble",
    "maps",
    "fixed-corner",
    "fixed-maps",
    "predictive",
]


def ridge(rng, count):
    """3% on each parameter, but H0 and Om0 lie on a thin curve."""
    samples = {name: value * rng.normal(1, 0.03, count) for name, value in PAPER_LIKE.items()}
    samples["Om0"] = 0.23 * np.exp(rng.normal(0, 0.25, count))
    stretch = (1 + samples["Om0"] * (2.5**3 - 1)) / (1 + 0.23 * (2.5**3 - 1))
    return samples | {"H0": 64.8 / np.sqrt(stretch) * rng.normal(1, 0.02, count)}


def posterior(method, samples, cut=60, **groups):
    attributes = {"method": method, "snr_cut": cut, "converged": True, "n_events": 2}
    attributes |= {"sampler": "smc", "wall_time_s": 1}
    diagnostics = {"effective_samples": np.array([len(column) for column in samples.values()])}
    return Posterior(samples, diagnostics, groups.get("events", {}), {}, attributes)


def test_the_joint_p_value_is_uniform_for_true_draws_and_sees_what_marginals_miss():
    """False alarms: 1 in 1,000."""
    rng = np.random.default_rng(0)
    samples, truths = ridge(rng, 1500), pd.DataFrame(ridge(rng, 100)).to_dict("records")
    assert kstest([joint_p_value(samples, truth) for truth in truths], "uniform").pvalue > 1e-3
    off_ridge = PAPER_LIKE | {name: np.quantile(samples[name], 0.8) for name in ("H0", "Om0")}
    assert joint_p_value(samples, off_ridge) < 0.002


@pytest.mark.parametrize(
    ("shift", "stretch", "agree"), [(0, 1, True), (0.6, 1, False), (0, 1.4, False)]
)
def test_methods_that_disagree_are_told_apart(shift, stretch, agree):
    rng = np.random.default_rng(0)
    first, second = ridge(rng, 2000), ridge(rng, 2000)
    second["kappa"] = 3 + stretch * (second["kappa"] - 3) + shift * 0.09
    verdict = judge(Story([posterior("mc", first), posterior("kde", second)], 1))
    assert verdict["agreement"]["passed"] == agree
    assert verdict["truth"]["passed"] is None


def test_the_best_redshift_and_the_figure_of_merit():
    rng = np.random.default_rng(0)
    best = hubble_figures(hubble_draws(posterior("mc", ridge(rng, 4000))))["best_hubble"]
    assert (best["z"], best["precision"]) == pytest.approx((1.5, 0.02), rel=0.06)
    gaussian = {"H0": rng.normal(70, 1, 4000), "Om0": rng.normal(0.3, 0.01, 4000)}
    area = np.pi * 0.01 * -2 * np.log(1 - 0.6827)
    assert CosmologyDensity(gaussian).figure_of_merit() == pytest.approx(1 / area, rel=0.1)


def test_the_maps_hold_each_events_correlation():
    samples, rows = ridge(np.random.default_rng(0), 500), np.arange(0, 500, 2)
    terms = np.column_stack([samples["H0"][rows], -samples["gamma"][rows]])
    events = {"mass_1_det": np.array([20, 60]), "luminosity_distance": np.array([1, 9])}
    fit = posterior("mc", samples, events=events | {"sample": rows, "log_likelihood": terms})
    table = maps_plot(Story([fit], 1)).numbers.query("series == 'events'").set_index(["panel", "x"])
    assert table.correlation[[("H0", 20), ("gamma", 60)]].tolist() == pytest.approx([1, -1])
    assert abs(table.correlation["mu_g"]).max() < 0.2


@pytest.mark.parametrize("free", [["H0"], ["alpha", "R0"]])
def test_a_report_of_few_free_parameters(tmp_path, free):
    drawn = ridge(np.random.default_rng(0), 300)
    samples = {k: drawn[k] if k in free else np.full(300, PAPER_LIKE[k]) for k in NAMES}
    story = Story([posterior(name, samples) for name in ("mc", "kde")], 1, truth=PAPER_LIKE)
    write_report(story, Provenance("0", "0", True, False, False, 9), tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["verdict"]["truth"]["rows"][0]["free"] == len(free)
    assert summary["fits"][0]["parameters"]["kappa"]["truth_quantile"] is None


def test_a_stored_submission_gives_every_figure_on_a_page_that_needs_no_network(
    cli, data, tmp_path
):
    stored = shutil.copytree(data / "format-1", tmp_path / "stored")
    options = "--key", stored / "test-key.pem", "--out", tmp_path
    assert cli("unblind", stored / "three-methods.zip", *options).status == 0
    written = {path.name for path in (tmp_path / "figures").iterdir()}
    expected = {f"{name}.{suffix}" for name in FIGURES for suffix in ("pdf", "png", "csv")}
    assert written == expected | {"parameters.tex", "parameters.csv"}
    page = (tmp_path / "index.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * len(FIGURES)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["truth"] == json.loads((stored / "three-methods-truth.json").read_text())
    assert [fit["method"] for fit in summary["fits"]] == ["mc", "kde", "latent"]
    unasked = [name for name, answer in summary["verdict"].items() if answer["passed"] is None]
    assert unasked == ["model", "entries"]
