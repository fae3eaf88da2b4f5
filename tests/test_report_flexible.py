"""How a report shows flexible fits."""

import json

import numpy as np
import pandas as pd
import pytest
from test_report import posterior, ridge

from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.registry import Model
from sirenmdc.report import page
from sirenmdc.report.figures.bands import bands_plot
from sirenmdc.report.figures.corners import corner_plot
from sirenmdc.report.flexible import evidence_rows, prior_share
from sirenmdc.report.story import Story

EVOLVING = Model(mass="evolving-spline")


def flexible_fit(model, variant="", measured=0.05, dragged=0.0, count=2000):
    """The knots follow their prior. ln H0 has the data's error, and moves with one of them."""
    rng = np.random.default_rng(0)
    rows = np.tile([PAPER_LIKE.get(name, -2.0) for name in model.names], (count, 1))
    rows *= rng.normal(1, 1e-3, rows.shape)
    for one in model.smoothness():
        rows[:, one.columns] = one.draw(rows, rng)
    white = model.smoothness()[-1].whiten(rows)[:, 0]
    rows[:, 0] *= np.exp(measured * rng.normal(size=count) + dragged * white)
    fit = posterior("mc", dict(zip(model.names, rows.T, strict=True)))
    fit.attributes.update(model=json.dumps(model.public()), variant=variant)
    return fit


@pytest.mark.parametrize(("dragged", "share"), [(0, 0), (0.05, 0.5), (0.15, 0.9)])
def test_the_priors_share_is_what_its_knots_add_to_the_variance(dragged, share):
    fit = flexible_fit(EVOLVING, dragged=dragged, count=8000)
    assert prior_share(fit)[150] == pytest.approx(share, abs=0.05)


def test_an_expansion_that_is_measured_only_today_comes_from_its_prior_elsewhere():
    share = prior_share(flexible_fit(Model(cosmology="spline"), measured=0.005, count=8000))
    assert share[0] < 0.02
    assert share[300] > 0.9


def test_only_fits_of_one_catalogue_and_method_are_compared_by_their_evidence():
    samples, fits = ridge(np.random.default_rng(0), 10), []
    for method, cut, variant, value in (
        ("mc", 60, "", -14.0), ("mc", 60, "peaks", -10.0), ("mc", 75, "", 3.0), ("kde", 60, "", 0.0)
    ):  # fmt: skip
        fits.append(posterior(method, samples, cut))
        fits[-1].attributes["variant"] = variant
        fits[-1].diagnostics.update(log_evidence=value, log_evidence_error=0.3 if variant else 0.4)
    best, other = evidence_rows(Story(fits, 1))
    assert (best["fit"], best["log_bayes_factor"]) == ("mc-peaks, S/N > 60", 0)
    assert (other["log_bayes_factor"], other["error"]) == pytest.approx((-4, 0.5))


def test_a_flexible_fit_is_shown_as_bands_and_not_as_knots(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_FIGURES", {"bands": bands_plot})
    fits = [
        flexible_fit(Model(mass="spline"), count=60),
        flexible_fit(EVOLVING, "evolving", dragged=0.1, count=60),
    ]
    for fit, value in zip(fits, (-3.0, -5.0), strict=True):
        fit.diagnostics.update(log_evidence=value, log_evidence_error=0.1)
    story = Story(fits, 1)
    provenance = page.Provenance("c", "s", False, False, False, None)
    text = page.write_report(story, provenance, tmp_path).read_text()
    assert "<td>low-edge</td>" in text
    assert "-2.0 ± 0.1" in text
    assert "<th>mass_knot_03" not in text
    assert not any("knot" in one.get_text() for one in corner_plot(story).figure.texts)
    numbers = pd.read_csv(tmp_path / "figures/bands.csv")
    assert numbers[numbers.panel == "mass"].series.nunique() == 4
    today = numbers[(numbers.panel == "hubble") & (numbers.x == 0)].y
    assert list(today) == pytest.approx([np.median(fit.samples["H0"]) for fit in fits], rel=1e-4)
