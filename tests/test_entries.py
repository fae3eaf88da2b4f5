"""An outside team's round trip: our catalogue out, and their posterior in."""

import json
import shutil

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest

from sirenmdc.api import PAPER_LIKE, Likelihood
from sirenmdc.blinding.entries import entry_files
from sirenmdc.blinding.submission import freeze
from sirenmdc.exchange.hyperposteriors import read_hyperposterior
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.pipeline.runtime.startup import start

POINT = PAPER_LIKE | {"m_low": 3.0, "m_high": 150.0}


@pytest.mark.parametrize(
    ("pipeline", "events", "injections"),
    [
        ("icarogw", "events.h5", "injections.h5"),
        ("CHIMERA", "events.h5", "injections.h5"),
        ("pymcpop-gw", "events_m1d_samples.npy", "injections_m1d.npy"),
    ],
)
def test_a_ragged_catalogue_keeps_its_likelihood_out_and_back(
    cli, data, tmp_path, pipeline, events, injections
):
    ours = [
        shutil.copyfile(data / name, tmp_path / name) for name in ("events.h5", "injections.h5")
    ]
    with h5py.File(ours[0], "r+") as file:
        file["offsets"][1] = 300
        years = file.attrs["observing_time_yr"]
    options = "--events", ours[0], "--injections", ours[1], "--format", pipeline
    assert cli("export", *options, "--out", tmp_path).is_refusal("also an input")
    assert cli("export", *options, "--out", tmp_path / "out").status == 0
    back = [tmp_path / "e.h5", tmp_path / "i.h5"]
    for name, path in zip((events, injections), back, strict=True):
        options = "--snr-cut", 60, "--observing-time", years, "--out", path
        assert cli("import", tmp_path / "out" / name, *options).status == 0
    before, after = (Likelihood.from_files(*two).estimate(POINT) for two in (ours, back))
    # CHIMERA's priors are scaled for the samples that fill each row up.
    scale = np.log(700 / np.array([300, 700, *[500] * 58])).sum() * (pipeline == "CHIMERA")
    assert after.log_likelihood == pytest.approx(before.log_likelihood + scale, abs=1e-3)
    assert after.n_expected == pytest.approx(before.n_expected, rel=1e-5)


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return {name: value * rng.normal(1, 0.2, 400) for name, value in PAPER_LIKE.items()} | {
        "m_high": rng.uniform(60, 120, 400),
        "mu_g": rng.uniform(25, 45, 400),
    }


@pytest.mark.parametrize("form", ["csv", "popsummary", "arviz"])
def test_a_posterior_goes_out_and_comes_back(cli, tmp_path, samples, form):
    Posterior(samples, {}, {}, {}, {"converged": True}).write(tmp_path / "fit.h5")
    options = "--posterior", tmp_path / "fit.h5", "--format", form, "--out", tmp_path / "out"
    assert cli("export", *options).status == 0
    back = read_hyperposterior(tmp_path / "out", KNOWN_PARAMETERS)
    assert list(back) == list(samples)
    np.testing.assert_allclose(list(back.values()), list(samples.values()), rtol=1e-12)
    if form == "arviz":
        with h5netcdf.File(tmp_path / "out") as file:
            assert file["posterior/H0"].dimensions == ("chain", "draw")


@pytest.mark.parametrize("form", ["json", "hdf5"])
def test_a_result_of_the_real_bilby(data, form):
    back = read_hyperposterior(data / f"peers/bilby-population.{form}", KNOWN_PARAMETERS)
    means = {name: column.mean() for name, column in back.items()}
    assert means == pytest.approx({"H0": 70, "m_low": 4.5, "gamma": 2.5})


def test_weights_and_gwpopulations_kappa(tmp_path):
    H0 = np.linspace(50, 90, 2000)
    table = {"h0": H0, "gamma": 2.0, "kappa": 5.5, "z_peak": 2, "Weights": H0 > 70}
    pd.DataFrame(table, dtype=float).to_csv(tmp_path / "theirs.csv", sep=";", decimal=",")
    back = read_hyperposterior(tmp_path / "theirs.csv", KNOWN_PARAMETERS)
    assert (back["H0"].mean(), back["kappa"][0]) == pytest.approx((80, 3.5), abs=0.02)


def test_entries_are_bound_to_their_challenge_and_scored(
    cli, organiser, key_pair, tmp_path, samples
):
    ours, other = organiser(), organiser("other")
    challenge, _ = ours.run(), other.run()
    theirs = {
        "H0": samples["H0"],
        "mmax": samples["m_high"],
        "zp": samples["z_p"],
        "x": samples["R0"],
    }
    pd.DataFrame(theirs).to_csv(tmp_path / "good.csv")
    pd.DataFrame(theirs | {"H0": 150 + theirs["H0"] / 10}).to_csv(tmp_path / "bad.csv")

    def submit(team, *more, public=ours.layout.public, cut=20):
        options = "--challenge", public, "--cut", cut, "--team", team
        out = ours.layout.root / f"entries/{team}.h5"
        return cli("submit", tmp_path / f"{team}.csv", *options, "--out", out, *more)

    assert submit("=cmd").is_refusal("--team")
    assert submit("good", cut=10).is_refusal("below the floor")
    assert submit("good", "--rename", "x=H0").is_refusal("both stand for H0")
    assert submit("good", public=other.layout.public).status == 0
    with pytest.raises(Exception, match="a fit of another challenge"):
        start(ours.config, ours.layout.root)
    assert submit("good", "--fixed", "om0=0.3", "--rename", "x=R0", "--method", "own").status == 0
    assert submit("bad").status == 0

    attributes = {"method": "mc", "sampler": "smc", "snr_cut": 20, "n_events": 9, "wall_time_s": 1}
    attributes |= {"converged": True, "challenge_id": challenge.id}
    Posterior(samples, {"effective_samples": np.full(14, 400)}, {}, {}, attributes).write(
        tmp_path / "mc.h5"
    )
    files = {"fits/mc.h5": tmp_path / "mc.h5"} | entry_files(ours.layout.root)
    freeze(ours.layout.public, files, tmp_path / "submission.zip")
    assert (
        cli("unblind", tmp_path / "submission.zip", "--key", key_pair[0], "--out", tmp_path).status
        == 0
    )
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    mc, bad, good = summary["fits"]
    assert (mc["team"], bad["team"], good["team"], good["method"]) == (None, "bad", "good", "own")
    assert good["parameters"]["H0"] == mc["parameters"]["H0"]
    assert bad["pivot_hubble"] is None
    assert good["pivot_hubble"]["truth_quantile"] is not None
    bad, good = summary["verdict"]["entries"]["rows"]
    assert good["agreement"]["passed"]
    assert (bad["agreement"]["passed"], bad["truth"]["passed"]) == (False, False)
    assert summary["verdict"]["truth"]["rows"][0]["free"] == 14
    assert (tmp_path / "figures/entries.png").exists()
