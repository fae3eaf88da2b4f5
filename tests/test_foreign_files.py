"""Files that people in the field really have, each with its right value from elsewhere."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy import cosmology
from scipy.io import netcdf_file

from sirenmdc.api import PAPER_LIKE, Likelihood
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.exchange.hyperposteriors import read_hyperposterior
from sirenmdc.io.events import EventsFile, read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.models.registry import KNOWN_PARAMETERS

DL2_IN_MPC = "--prior", "dl2", "--distance-unit", "Mpc"
SAMPLES = {
    "mass_1": [36.0, 38, 35],
    "mass_2": [30.0, 29, 31],
    "luminosity_distance": [4e2, 5e2, 8e2],
}


@pytest.fixture
def cases(data):
    return data / "cases"


@pytest.fixture
def run_import(cli, tmp_path):
    return lambda *arguments: cli("import", *arguments, "--out", tmp_path / "out.h5")


@pytest.fixture
def samples_of(run_import, tmp_path):
    def call(*arguments):
        outcome = run_import(*arguments)
        assert outcome.status == 0, outcome.err
        return read_events(tmp_path / "out.h5").samples

    return call


def mean_distance_under_dl2(samples):
    distance = samples.luminosity_distance
    return np.average(distance, weights=distance**2 * np.exp(-samples.log_density))


def log_source_frame_prior(universe, distance):
    """By finite differences of astropy's comoving volume."""
    z = np.geomspace(1e-3, 20, 3000)
    knots = universe.luminosity_distance(z).to_value("Gpc")
    density = np.gradient(universe.comoving_volume(z).value, knots) / (1 + z)
    return np.interp(np.log(distance), np.log(knots), np.log(density))


def records(columns):
    return pd.DataFrame(columns).to_records(index=False)


def test_pesummarys_weights_count(samples_of, cases):
    samples = samples_of(cases / "weighted-pesummary.h5")
    assert mean_distance_under_dl2(samples) == pytest.approx(1.503, abs=1e-3)


@pytest.mark.parametrize("name", ["log_weight", "logwt", "LN_WEIGHTS", "Weights", "wt"])
@pytest.mark.parametrize("form", ["csv", "npz", "bilby"])
def test_events_and_posteriors_know_the_same_weights(samples_of, tmp_path, name, form):
    is_log = name.lower().startswith("l")
    weight = [np.log(3) - 900, -np.inf, -900] if is_log else [3, 0, 1]
    path, table, options = tmp_path / f"a.{form}", SAMPLES | {name: weight}, DL2_IN_MPC
    if form == "csv":
        pd.DataFrame(table).to_csv(path)
    elif form == "npz":
        np.savez(path, **table)
    else:
        path.write_text(json.dumps({"posterior": {"content": table}, "priors": {}}))
    assert mean_distance_under_dl2(samples_of(path, *options)) == pytest.approx(0.5)
    H0 = np.repeat([60.0, 70, 80], 400) + np.linspace(0, 1e-3, 1200)
    pd.DataFrame({"H0": H0, name: np.repeat(weight, 400)}).to_csv(path := tmp_path / "b.csv")
    assert read_hyperposterior(path, KNOWN_PARAMETERS)["H0"].mean() == pytest.approx(65, abs=0.1)


def test_unclear_weights_are_refused(run_import, data, tmp_path):
    np.savez(path := tmp_path / "a.npz", **SAMPLES, weights=[1, 2, 3], log_weight=[0, 0, 0])
    assert run_import(path, *DL2_IN_MPC).is_refusal("different weights")
    np.savez(path, **SAMPLES, weights=[1, -2, 3])
    assert run_import(path, *DL2_IN_MPC).is_refusal("none negative")
    with h5py.File(path := shutil.copyfile(data / "events.h5", tmp_path / "e.h5"), "r+") as file:
        file["weights"] = file["log_prior"][:] ** 2
    with pytest.raises(UserError, match="no place for weights"):
        EventsFile(path)


def test_the_weights_of_a_table_of_injections_count(run_import, tmp_path):
    np.savez(path := tmp_path / "a.npz", **SAMPLES, prior=[1e-3] * 3, weights=[1, 2, 4], ntotal=9)
    assert run_import(path).status == 0
    found = read_injections(tmp_path / "out.h5", 0).found
    assert np.exp(-found.log_density) == pytest.approx([1, 2, 4])


def test_a_table_of_records(samples_of, cases):
    samples = samples_of(cases / "record-table.h5", *DL2_IN_MPC)
    with h5py.File(cases / "record-table.h5") as file:
        table = file["samples"][:]
    assert len(samples.mass_1_det) == 2000
    expected = np.average(table["luminosity_distance"], weights=table["weights"]) / 1000
    assert mean_distance_under_dl2(samples) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tables", "events"),
    [
        (["GW150914", "GW151012"], ["GW150914", "GW151012"]),
        (["GW150914/samples", "GW151012/samples"], ["GW150914", "GW151012"]),
        (["posterior", "prior"], ["a"]),
    ],
)
def test_tables_of_records_are_events_unless_they_are_priors(samples_of, tmp_path, tables, events):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        for scale, table in enumerate(tables, 1):
            file[table] = records(pd.DataFrame(SAMPLES) * scale)
    samples_of(path, *DL2_IN_MPC)
    assert EventsFile(tmp_path / "out.h5").names == events


def test_two_analyses_of_an_event_are_not_two_events_and_not_gwtc_1s(run_import, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update(dict.fromkeys(["phenom_posterior", "eob_posterior"], records(SAMPLES)))
    assert run_import(path, *DL2_IN_MPC).is_refusal("--label", "eob_posterior")
    options = "--label", "eob_posterior", "--distance-unit", "Mpc"
    assert run_import(path, *options).is_refusal("prior of its samples is missing")


def test_a_posterior_in_a_table_of_records(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["chain"] = records({"h0": np.linspace(60, 80, 200)})
    assert read_hyperposterior(path, KNOWN_PARAMETERS)["H0"].mean() == pytest.approx(70)


@pytest.mark.parametrize(
    ("distance", "unit", "words"),
    [
        ([0.4, 0.5, 0.8], "Mpc", "must be in Gpc"),
        ([14.0, 20, 31], "Mpc", "must be in Gpc"),
        ([210.0, 250, 290], "Gpc", "must be in Mpc"),
    ],
)
def test_a_distance_in_the_wrong_unit_is_refused(run_import, tmp_path, distance, unit, words):
    np.savez(path := tmp_path / "a.npz", **SAMPLES | {"luminosity_distance": distance})
    assert run_import(path, "--prior", "dl2", "--distance-unit", unit).is_refusal(words)


def test_injections_in_gpc_where_mpc_are_due_are_refused(run_import, tmp_path):
    table = SAMPLES | {"luminosity_distance": [0.4, 2, 5], "prior": [1, 1, 1], "ntotal": 9}
    np.savez(path := tmp_path / "a.npz", **table)
    assert run_import(path).is_refusal("must be in Gpc")


def test_bilbys_prior_under_wcdm(samples_of, cases):
    expected = pd.read_csv(cases / "bilby-wcdm-log-prior.csv").log_prior
    assert np.ptp(samples_of(cases / "bilby-wcdm.json").log_density - expected) < 2e-3


def pesummary(path, priors):
    """One analysis for each label, with that prior on the distance if it is not None."""
    columns = {"mass_1": 90.0, "mass_2": 60.0, "luminosity_distance": np.geomspace(200, 3e4, 30)}
    with h5py.File(path, "w") as file:
        for label, prior in priors.items():
            file[f"{label}/posterior_samples"] = records(columns)
            if prior:
                file[f"{label}/priors/analytic/luminosity_distance"] = [prior]
    return path


def source_frame(universe):
    return f"bilby.gw.prior.UniformSourceFrame(minimum=10.0, cosmology={universe!r}, unit='Mpc')"


@pytest.mark.parametrize(
    "universe",
    [
        "WMAP9",
        cosmology.LambdaCDM(70, 0.3, 0.2),
        cosmology.Flatw0waCDM(70, 0.3, w0=-0.8, wa=-0.6),
        cosmology.Planck18,
    ],
    ids=["named", "open", "w0wa", "neutrinos"],
)
def test_a_prior_under_any_of_astropys_cosmologies(samples_of, tmp_path, universe):
    samples = samples_of(pesummary(tmp_path / "a.h5", {"run": source_frame(universe)}))
    universe = cosmology.WMAP9 if isinstance(universe, str) else universe
    expected = log_source_frame_prior(universe, samples.luminosity_distance)
    assert np.ptp(samples.log_density - expected) < 1e-4


def test_an_unknown_cosmology_is_named_and_can_be_replaced(run_import, tmp_path):
    path = pesummary(tmp_path / "a.h5", {"run": source_frame("Mine")})
    assert run_import(path).is_refusal("cosmology, 'Mine'")
    assert run_import(path, "--prior", "source-frame:WMAP9").status == 0


def test_a_mixed_analysis_takes_its_siblings_prior(samples_of, cases):
    samples = samples_of(cases / "o4-mixed.hdf5", "--label", "C00:Mixed")
    lal = cosmology.FlatLambdaCDM(67.9, 0.3065)
    assert np.ptp(samples.log_density - log_source_frame_prior(lal, samples[2])) < 1e-4


def test_siblings_must_agree_however_they_spell_it(run_import, tmp_path):
    priors = {"Mixed": None, "A": source_frame("Planck15_LAL")}
    same = source_frame(cosmology.LambdaCDM(67.9, 0.3065, 0.6935))
    assert (
        run_import(pesummary(tmp_path / "a.h5", priors | {"B": same}), "--label=Mixed").status == 0
    )
    path = pesummary(tmp_path / "a.h5", priors | {"B": "PowerLaw(alpha=2)"})
    assert run_import(path, "--label=Mixed").is_refusal("A and B differ")
    assert run_import(path, "--label=Mixed", "--prior=dl2").status == 0


@pytest.mark.parametrize(("name", "offsets"), [("one-array", [0, 500, 1000]), ("mass-2", [0, 500])])
def test_gwinfernos_layouts_are_under_dl2(samples_of, cases, tmp_path, name, offsets):
    samples = samples_of(cases / f"gwinferno-{name}.nc")
    assert EventsFile(tmp_path / "out.h5").offsets.tolist() == offsets
    for event in np.split(samples.log_density - 2 * np.log(samples[2]), offsets[1:-1]):
        assert np.ptp(event) < 2e-3


def test_a_catalogue_with_a_repeat_is_converted_and_cannot_be_fitted(cli, cases, data, tmp_path):
    out = tmp_path / "events.h5"
    outcome = cli(
        "import",
        cases / "gwinferno-one-array.nc",
        "--snr-cut=60",
        "--observing-time=1",
        "--out",
        out,
    )
    assert outcome.status == 0
    assert "same event twice" in outcome.err
    options = "--events", out, "--injections", data / "injections.h5", "--out", tmp_path / "fit.h5"
    assert cli("fit", *options).is_refusal("same event twice")


def test_gwinfernos_group_in_an_arviz_file(samples_of, cases, tmp_path):
    with (
        h5py.File(cases / "gwinferno-one-array.nc") as old,
        h5py.File(tmp_path / "a.h5", "w") as new,
    ):
        new.update({f"pe_data/{name}": old[name][()] for name in old})
    assert len(samples_of(tmp_path / "a.h5").mass_1_det) == 1000


def test_gwinfernos_prior_with_chi_eff_is_not_taken_for_one_without(run_import, tmp_path):
    rows = {"redshift": 0.2, "mass_1": 30, "mass_ratio": 0.5, "chi_eff": 0.1, "prior": 1}
    with netcdf_file(path := tmp_path / "a.nc", "w") as file:
        for name, size in ("param", 5), ("sample", 1), ("string", 10):
            file.createDimension(name, size)
        letters = np.array(list(rows), "S10").view("S1").reshape(5, 10)
        file.createVariable("param", "c", ("param", "string"))[:] = letters
        file.createVariable("GW1", "d", ("param", "sample"))[:, 0] = list(rows.values())
    assert run_import(path).is_refusal("--prior")


def test_pymcpops_absolute_weights(cases):
    back = read_hyperposterior(cases / "pymcpop-gw-trace.nc", KNOWN_PARAMETERS)
    expected = {"lambda_g_low": 0.75, "lambda_g": 0.2, "mu_g_low": 10, "mu_g": 35, "m_break": 40}
    expected |= {"alpha": 3, "alpha_2": 4, "m_low": 5, "delta_m": 4}
    assert {name: back[name].mean() for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("columns", "share"),
    [({"lam_0": 0.6, "lam_1": 0.3}, 0.75), ({"lambda_peak": 0.4, "lambda1": 0.3}, 0.3)],
    ids=["GWTC-4", "CHIMERA"],
)
def test_the_lower_peaks_share_in_each_convention(tmp_path, columns, share):
    pd.DataFrame({"H0": [60, 70]} | columns).to_csv(path := tmp_path / "a.csv")
    back = read_hyperposterior(path, KNOWN_PARAMETERS)
    assert (back["lambda_g"][0], back["lambda_g_low"][0]) == pytest.approx((0.4, share))


def test_a_posterior_may_reach_past_our_models_range(cases, tmp_path):
    back = read_hyperposterior(cases / "posterior-at-a-bound.csv", KNOWN_PARAMETERS)
    assert back["delta_m"].min() == pytest.approx(7e-4, abs=1e-4)
    table = pd.DataFrame({"mmax": [31, 80, 90], "Om0": [2e-4, 0.3, 0.4], "sigpp": [0.1, 3, 4]})
    table.to_csv(path := tmp_path / "a.csv")
    assert read_hyperposterior(path, KNOWN_PARAMETERS)["m_high"].tolist() == [31, 80, 90]


@pytest.mark.parametrize(
    ("H0", "words"),
    [
        ([0.6, 0.7, 0.8], "median of .0 is 0.7"),
        ([70, -70, 70], "sample 1"),
        ([70, 70, 1e9], "sample 2"),
    ],
)
def test_a_column_that_cannot_be_its_parameter_is_refused(tmp_path, H0, words):
    pd.DataFrame({"H0": H0}).to_csv(path := tmp_path / "a.csv")
    with pytest.raises(UserError, match=words):
        read_hyperposterior(path, KNOWN_PARAMETERS)


def test_the_lvks_priors_may_start_at_zero():
    priors = Config(priors={"delta_m": [0, 10], "Om0": [0, 1], "R0": [0, 100]}).main_priors
    assert [priors[name].low for name in ("delta_m", "Om0", "R0")] == [0, 0.001, 1e-6]


def test_an_edge_of_no_width_is_a_step(data):
    likelihood = Likelihood.from_files(data / "events.h5", data / "injections.h5")
    point = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0}
    step, narrow = (likelihood.estimate(point | {"delta_m": width}) for width in (0, 0.002))
    assert step.log_likelihood == pytest.approx(narrow.log_likelihood, abs=0.02)


def test_submit_counts_the_copies_of_a_sample_as_one(cli, organiser, tmp_path):
    (ours := organiser()).run()

    def submit(H0):
        pd.DataFrame({"H0": H0}).to_csv(path := tmp_path / "a.csv")
        options = "--challenge", ours.layout.public, "--cut", 20, "--team", "t"
        return cli("submit", path, *options, "--out", tmp_path / "entry.h5")

    assert submit([60, 70] * 200).is_refusal("has 2 effective samples")
    assert submit([*[60] * 250, *np.linspace(61, 70, 150)]).is_refusal("has 3 effective samples")
    assert submit(np.repeat(np.linspace(60, 70, 100), 4)).status == 0


def test_icarogw_gets_no_injection_below_its_grid_and_the_same_total(cli, data, tmp_path):
    path = shutil.copyfile(data / "injections.h5", tmp_path / "ours.h5")
    with h5py.File(path, "r+") as file:
        file["luminosity_distance"][:2], file["snr"][:2] = [2e-6, 9e-4], 1e5
    before = read_injections(path, 60)
    options = "--events", data / "events.h5", "--injections", path, "--format", "icarogw"
    assert cli("export", *options, "--out", tmp_path).status == 0
    with h5py.File(tmp_path / "injections.h5") as file:
        assert file.attrs["ntotal"] == before.total_generated
        assert file["luminosity_distance"][:] == pytest.approx(1000 * before.found[2][2:])
        assert file["prior"][:] == pytest.approx(
            np.exp(before.found[3][2:]) / 1000, rel=1e-5, abs=0
        )
