"""What a fit tells its user: the table, the doubts, and the Posterior's own views of itself."""

import json
import shutil

import h5py
import numpy as np
import pytest
from scipy.stats import truncnorm

from sirenmdc.api import PAPER_LIKE, Likelihood, Madau, Model, Posterior, UserError
from sirenmdc.inference.diagnostics.sparse_events import sparse_events
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.catalogs import COORDINATES, Draws
from sirenmdc.models.curves import curves_at
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.models.registry import STANDARD
from sirenmdc.report.doubts import doubts
from sirenmdc.report.results import results_text

COUNT = 2000
FIXED = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0}


def posterior(changes=None, priors=None, predictive=None, **diagnostics):
    """As release 0.3.0 stored it, with 1% on each parameter."""
    rng = np.random.default_rng(0)
    samples = {name: value * rng.normal(1, 0.01, COUNT) for name, value in PAPER_LIKE.items()}
    priors = {name: one.prior for name, one in PARAMETERS.items()} | (priors or {})
    attributes = {"method": "mc", "converged": True, "settings": json.dumps({"priors": priors})}
    diagnostics["effective_samples"] = 1000.0 + np.arange(14)
    return Posterior(samples | (changes or {}), diagnostics, {}, predictive or {}, attributes)


def test_a_stored_posterior_gives_its_summary_bands_and_corner(tmp_path):
    changes = {"H0": np.linspace(60, 70, COUNT), "Om0": np.full(COUNT, 0.3)}
    posterior(changes).write(tmp_path / "fit.h5")
    fit = Posterior.read(tmp_path / "fit.h5")
    table = fit.summary()
    assert table.index.tolist() == list(PAPER_LIKE)
    assert table.loc["H0"].tolist() == pytest.approx([65, 10 / 12**0.5, 60.5, 69.5, 1000], rel=1e-3)
    assert table.loc["Om0", "std"] == 0

    bands = fit.bands(0.5)
    at_one = bands["hubble"].set_index("z").loc[1.0]
    assert at_one.tolist() == pytest.approx(np.array([62.5, 65, 67.5]) * np.sqrt(0.3 * 8 + 0.7))
    true = curves_at(PAPER_LIKE | {"H0": 65, "Om0": 0.3}, STANDARD)
    assert bands["rate"]["median"][1:].tolist() == pytest.approx(true["rate"][1:], rel=0.03)
    assert np.trapezoid(bands["mass"]["median"], bands["mass"].mass_1) == pytest.approx(1, abs=0.02)

    figure = fit.corner(["H0", "mu_g"], truth=PAPER_LIKE)
    assert [axes.get_xlabel() for axes in figure.axes[2:]] == [
        "$H_0$ [km/s/Mpc]",
        r"$\mu_g$ [$M_\odot$]",
    ]
    with pytest.raises(UserError, match="free parameters"):
        fit.corner(["Om0"])
    with pytest.raises(UserError, match="failed: too few"):
        Posterior({}, {}, {}, {}, {"failure": "too few"}).summary()


def test_each_doubt_is_named_and_a_sound_fit_has_none():
    assert results_text(posterior()).endswith("No check gives a reason for doubt.")
    levels = (np.arange(COUNT) + 0.5) / COUNT
    changes = {
        "H0": truncnorm.ppf(levels, -0.5, 9, 25, 10),  # cut off at 20
        "beta": truncnorm.ppf(levels, -3, 9, -1, 1),  # clear of -4
        "kappa": 20 * levels,
        "gamma": truncnorm.ppf(levels, -3, 12, 3, 1),
        "lambda_g": truncnorm.ppf(levels, 0, 9, 0, 0.1),  # at the end of the model's range
    }
    priors = {"gamma": [0, 15, 3, 1], "lambda_g": [0, 1]}
    fit = posterior(
        changes,
        priors,
        {"p_value": [0.5, 0.004, 0.2]},
        shift_from_samples=np.where(np.arange(14) == 5, 0.8, 0.1),
        event_guard_pass_fraction=0.4,
        r_hat=1.2,
    )
    fit.events.update(sparse_name=[b"GW\x1b[2J1"], sparse_effective_samples=[3.2])
    assert [doubt[:2] for doubt in doubts(fit)] == [
        ("failed check", ["mass_2_det"]),
        ("failed check", ["r_hat"]),
        ("failed check", ["m_low"]),
        ("event samples", ["GW\x1b[2J1"]),
        ("prior bounds", ["H0"]),
        ("fills prior", ["gamma", "kappa"]),
    ]
    assert "In 60% of the posterior" in results_text(fit)
    assert "GW[2J1 (3.2)" in results_text(fit)


@pytest.mark.parametrize("mass", ["power-law-peak", "moving-peak"])
def test_the_sparsest_event_is_the_one_that_the_likelihood_finds(reference, mass):
    events, model = reference[0], Model(mass=mass)
    log_prior = events.samples.log_density.copy()
    log_prior[33 * 500 : 34 * 500] += np.random.default_rng(0).normal(0, 4, 500).astype("f4")
    events = events._replace(samples=Draws(*events.samples[:3], log_prior))
    full = MonteCarlo.of(events, reference[1], model=model)
    points = np.array([[(FIXED | {"mu_z": 1.0})[name] for name in model.names]])
    least = full(points).min_n_eff_event
    found = sparse_events(full.events, model, points, least, 20)
    assert found == {33: pytest.approx(least[0], rel=0.05)}


@pytest.mark.slow
def test_fit_prints_its_results_and_names_a_sparse_event(cli, data, tmp_path):
    with h5py.File(shutil.copyfile(data / "events.h5", tmp_path / "events.h5"), "r+") as file:
        file["name"] = [f"ET{index}" for index in range(60)]
        file["log_prior"][33 * 500 : 33 * 500 + 3] -= 9
    priors = FIXED | {"R0": [5, 90], "beta": [1.6, 4], "delta_m": [4.79, 4.81]}
    (config := tmp_path / "c.json").write_text(
        json.dumps({"priors": priors, "fit": {"effective_samples": 400}})
    )
    files = "--events", tmp_path / "events.h5", "--injections", data / "injections.h5"
    outcome = cli("fit", *files, "--config", config, "--out", tmp_path / "fit.h5")
    assert outcome.status == 0, outcome.err
    fit = Posterior.read(tmp_path / "fit.h5")
    row = next(line.split() for line in outcome.out.splitlines() if line.startswith("R0"))
    assert float(row[1]) == pytest.approx(np.median(fit.samples["R0"]), abs=0.06)
    assert all(f"doubt: {doubt}" in outcome.out for doubt in fit.doubts())
    for words in "ET33 (", "prior bounds beta", "fills the prior of delta_m":
        assert words in outcome.out


@pytest.mark.slow
def test_a_fit_of_a_users_class_has_bands_and_doubts(reference, tmp_path):
    class Steeper(Madau):
        def __call__(self, z):
            return super().__call__(z) * (1 + z) ** 0.1

    events = [reference[0].part(i, i + 1).samples for i in range(60)]
    each = [dict(zip((*COORDINATES, "log_prior"), one, strict=True)) for one in events]
    found = dict(zip((*COORDINATES, "log_draw_density"), reference[1].found, strict=True))
    likelihood = Likelihood.from_arrays(each, found, 28616, 0.006, model=Model(rate=Steeper))
    fit = likelihood.fit(FIXED | {"R0": [5, 90], "beta": [1.6, 4]}, effective_samples=200)
    fit.write(tmp_path / "fit.h5")
    for one in fit, Posterior.read(tmp_path / "fit.h5"):
        plain = curves_at(dict(one.summary()["median"]), STANDARD)["rate"][300]
        assert one.bands()["rate"]["median"][300] == pytest.approx(plain * 4**0.1, rel=0.04)
        assert any("prior bounds beta" in doubt for doubt in one.doubts())
        assert len(one.corner().axes) == 4
