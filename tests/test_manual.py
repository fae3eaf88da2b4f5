"""The manual's links, its tutorial and its examples in Python."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.special import logsumexp
from test_workflow import CONFIG

from sirenmdc.api import Likelihood, Posterior
from sirenmdc.config import resources
from sirenmdc.forecast import catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.slow
@pytest.mark.usefixtures("response_file")
def test_the_tutorials_commands_run(cli, tmp_path, monkeypatch):
    """They run as written, but on a smaller demo, with narrower priors and without the triangle."""
    small = YAML().load(CONFIG)
    del small["custodian"]
    small.update(snr_cuts=[60], fixed_Om0=None, fit={"effective_samples": 100})
    YAML().dump(small, preset := tmp_path / "small.yaml")
    monkeypatch.setattr(resources, "preset", lambda _: preset)
    monkeypatch.setattr(catalogue, "EVENTS", 4096)
    monkeypatch.chdir(tmp_path)
    (spline,) = blocks("tutorial.md", "yaml")
    fixed = "Om0: 0.3, alpha: 3.4, beta: 1, m_low: 4, delta_m: 6, m_high: 150, kappa: 3, z_p: 2"
    priors = f"priors: {{{fixed}, H0: [60, 80], gamma: 2.7, mass_knot_log_scale: -1}}"
    Path("spline.yaml").write_text(spline.replace("300", "100") + priors)

    commands = "".join(blocks("tutorial.md", "sh")).replace("\\\n", "")
    for command in commands.replace("--network et-triangle", "").splitlines():
        program, *arguments = shlex.split(command)
        outcome = cli(*arguments)
        assert (program, outcome.status) == ("sirenmdc", 0), outcome.err

    blind, unblinded, opened = (
        json.loads(Path(folder, "summary.json").read_text())
        for folder in ("demo/challenge/report", "demo/unblinded", "mine/report")
    )
    assert blind["truth"] is None
    assert unblinded["origin_verified"]
    assert unblinded["truth"] != opened["truth"]
    assert unblinded["failed_fits"] == opened["failed_fits"] == []
    assert "mass_knot_10" in Posterior.read(Path("spline.h5")).samples
    faint, loud = pd.read_csv("forecast/forecast.csv").sort_values("snr_cut").hubble_precision
    assert faint < loud


@pytest.mark.slow
def test_the_first_example_in_python_runs(data, narrow, monkeypatch):
    """The priors that it leaves out are narrowed, since the tests' injections are few."""
    fit = Likelihood.fit
    monkeypatch.setattr(
        Likelihood,
        "fit",
        lambda self, given, **rest: fit(self, narrow.priors | given, **rest),
    )
    monkeypatch.chdir(data)
    exec(blocks("api.md", "python")[0], found := {})
    assert np.ptp(found["posterior"].samples["w0"]) > 0


@pytest.mark.slow
def test_the_manuals_numpyro_example_finds_the_posterior(data, monkeypatch):
    (example,) = (code for code in blocks("api.md", "python") if "NUTS" in code)
    monkeypatch.chdir(data)
    exec(example, found := {})
    grid = np.stack(np.meshgrid(np.linspace(40, 120, 60), np.linspace(2, 5, 40)), -1).reshape(-1, 2)
    values = found["likelihood"](found["fixed"] | {"H0": grid[:, 0], "alpha": grid[:, 1]})
    weight = np.exp(values - logsumexp(values))
    mean = weight @ grid
    deviation = np.sqrt(weight @ (grid - mean) ** 2)
    drawn = np.column_stack([found["samples"][name] for name in ("H0", "alpha")])
    assert np.all(abs(drawn.mean(axis=0) - mean) < 0.3 * deviation)
    assert drawn.std(axis=0) == pytest.approx(deviation, rel=0.25)
