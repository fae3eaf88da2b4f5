"""Other people's events and injections, with answers known from elsewhere."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy import cosmology
from scipy.io import netcdf_file

from sirenmdc.exchange.pe_priors import Stated
from sirenmdc.io.events import EventsFile, read_events
from sirenmdc.io.injections import read_injections

PUBLIC = Path(__file__).parents[2] / "shared/public-data"
LAL = cosmology.FlatLambdaCDM(67.9, 0.3065)
TABLE = "mass_1,mass_2,luminosity_distance\n36.5,30,410\n38,29.5,440\n35,31,500\n"


@pytest.fixture
def imported(cli, tmp_path):
    def call(*arguments):
        outcome = cli("import", *arguments, "--out", tmp_path / "out.h5")
        assert outcome.status == 0, outcome.err
        return tmp_path / "out.h5"

    return call


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the LVK's files")
def test_the_lvks_public_events(cli, imported, tmp_path):
    events = EventsFile(imported(PUBLIC / "gwtc3_69_events.nc"))
    assert (len(events), events.names[0]) == (69, "GW150914")
    mass, _, distance, log_prior = events.part(0, 1).samples
    assert np.median([mass, distance], axis=1) == pytest.approx([39.05, 0.434], rel=1.5e-3)
    assert np.std(log_prior - 2 * np.log(distance)) < 1e-3
    path, label = PUBLIC / "GW170817_GWTC-1.hdf5", "IMRPhenomPv2NRT_lowSpin_posterior"
    assert cli("import", path, "--out", tmp_path / "x").is_refusal(label, "highSpin_posterior")
    mass, _, distance, _ = read_events(imported(path, "--label", label)).samples
    assert np.median([mass, distance], axis=1) == pytest.approx([1.479, 0.04], rel=1.5e-3)


@pytest.mark.parametrize(
    "name",
    [f"bilby-{prior}.{form}" for prior in ("plain", "usual") for form in ("json", "hdf5")]
    + ["pesummary.h5", "pesummary.json"],
)
def test_files_of_the_real_bilby_and_pesummary_get_bilbys_own_prior(imported, data, name):
    expected = pd.read_csv(data / "peers/expected.csv")
    mass_1, mass_2, distance, log_prior = read_events(imported(data / "peers" / name)).samples
    chirp_mass = (mass_1 * mass_2) ** 0.6 / (mass_1 + mass_2) ** 0.2
    ours = np.column_stack([chirp_mass, mass_2 / mass_1, 1000 * distance])
    np.testing.assert_allclose(ours, expected.iloc[:, :3], rtol=1e-5)
    theirs = expected["plain" if "plain" in name else "usual"] + np.log(chirp_mass / mass_1**2)
    assert np.ptp(log_prior - theirs) < 2e-3


def test_a_reweighted_files_stale_prior_is_not_believed(imported, data, tmp_path):
    usual = read_events(imported(data / "peers/pesummary.h5")).samples
    for ending, expected in ("cosmo", usual[3]), ("nocosmo", 2 * np.log(usual[2])):
        path = tmp_path / f"GW190412_mixed_{ending}.h5"
        path.write_bytes((data / "peers/pesummary.h5").read_bytes())
        with h5py.File(path, "r+") as file:
            file["C01:Test/priors/analytic/luminosity_distance"][0] = "PowerLaw(alpha=2, minimum=1)"
        assert np.ptp(read_events(imported(path)).samples[3] - expected) < 1e-4


def test_a_priors_text_is_read_and_never_run(tmp_path):
    call = (
        "bilby.gw.prior.UniformSourceFrame(minimum=100.0, cosmology=FlatLambdaCDM(H0=70 km / (Mpc s"
        f"), Om0=0.25, m_nu=[0.   0.   0.06] eV), name=open('{tmp_path}/ran', 'w'))"
    )
    stated = Stated.from_file(call)
    assert (stated.kind, stated.cosmology.name) == ("UniformSourceFrame", "FlatLambdaCDM")
    assert dict(stated.cosmology.parameters) == {"H0": 70, "Om0": 0.25, "m_nu": (0, 0, 0.06)}
    assert not (tmp_path / "ran").exists()


def test_gwinferno_and_events_of_different_sizes(imported, data, tmp_path):
    z = np.array([0.1, 0.5, 1.0])
    distance = cosmology.Planck15.luminosity_distance(z).to_value("Gpc")
    slope = (cosmology.Planck15.luminosity_distance(z + 1e-5).to_value("Gpc") - distance) / 1e-5
    rows = {"redshift": z, "mass_1": 30 + z, "mass_ratio": 0 * z + 0.5}
    rows["prior"] = distance**2 * slope * (1 + z) ** 2 * rows["mass_1"]
    with netcdf_file(tmp_path / "catalogue.h5", "w") as file:
        for name, size in ("param", 4), ("sample", 3), ("string", 10):
            file.createDimension(name, size)
        letters = np.array(list(rows), "S10").view("S1").reshape(4, 10)
        file.createVariable("param", "c", ("param", "string"))[:] = letters
        file.createVariable("GW1", "d", ("param", "sample"))[:] = list(rows.values())
    events = read_events(imported(tmp_path / "catalogue.h5", data / "peers/bilby-usual.json"))
    assert events.offsets.tolist() == [0, 3, 123]
    expected = [(30 + z) * (1 + z), (30 + z) * (1 + z) / 2, distance, 2 * np.log(distance)]
    np.testing.assert_allclose(events.part(0, 1).samples, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "The mass_1 and mass_2 of GW1\n\n"
        + TABLE.upper().replace(",", ";").replace(".", ",")
        + ";;\n",
    ],
)
def test_a_table_as_people_save_it(imported, tmp_path, typed):
    (tmp_path / "typed.csv").write_text(typed)
    options = "--prior", "dL2", "--distance-unit", "Mpc"
    mass, _, distance, log_prior = read_events(imported(tmp_path / "typed.csv", *options)).samples
    assert [*mass, *distance] == pytest.approx([36.5, 38, 35, 0.41, 0.44, 0.5])
    assert log_prior == pytest.approx(2 * np.log(distance))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {"--distance-unit": "mpc"}, "prior of its samples is missing"),
        ({}, {"--prior": "dl2"}, "--distance-unit"),
        ({}, {"--prior": "dl2", "--distance-unit": "gpc"}, "must be in Mpc"),
        ({"mass_2": [30, 39, 31]}, None, "sample 1 has mass_2_det above"),
        ({"mass_1": [36, 38, np.nan]}, None, "sample 2 has a mass_1_det that is not"),
        ({"prior": [1, 0, 1]}, {"--distance-unit": "mpc"}, "not finite"),
    ],
)
def test_a_faulty_event_is_named_with_its_file(cli, tmp_path, change, options, words):
    columns = {
        "mass_1": [36, 38, 35],
        "mass_2": [30, 29, 31],
        "luminosity_distance": [410, 440, 500],
    }
    np.savez(path := tmp_path / "IGWN-GW150914.npz", **columns | change)
    options = options or {"--prior": "dl2", "--distance-unit": "mpc"}
    outcome = cli("import", path, *map("=".join, options.items()), "--out", tmp_path / "out.h5")
    assert outcome.is_refusal(path.name, "event GW150914", words)
    assert not (tmp_path / "out.h5").exists()


def test_nothing_is_unpickled(cli, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (tmp_path / "ran", "w")

    (tmp_path / "result.pkl").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "arrays.npz", mass_1=np.array([Trap()]))
    np.save(tmp_path / "m1d_samples.npy", np.array([Trap()]))
    for name in "result.pkl", "arrays.npz", "m1d_samples.npy":
        assert cli("import", tmp_path / name, "--out", tmp_path / "out.h5").is_refusal(name)
    assert not (tmp_path / "ran").exists()


def campaign(count, rng):
    """Uniform in 10 < m2 < m1 < 50 and in 0.01 < z < 1."""
    mass_2, mass_1 = np.sort(rng.uniform(10, 50, (2, count)), axis=0)
    z = rng.uniform(0.01, 1, count)
    distance = np.interp(z, knots := np.linspace(0, 1, 4000), LAL.luminosity_distance(knots).value)
    columns = {"mass1_source": mass_1, "mass2_source": mass_2, "redshift": z}
    return columns, distance, np.full(count, -np.log(800 * 0.99))


def with_spins(columns, rng, slope):
    """Magnitudes go as 1 + slope a, up to 0.998. The result is the log of their polar density."""
    count, log_density = len(columns["redshift"]), 0
    for spin in "spin1", "spin2":
        area = 0.998 + slope * 0.998**2 / 2
        level = area * rng.random(count)
        magnitude = 2 * level / (1 + np.sqrt(1 + 2 * slope * level))
        tilt, turn = np.arccos(rng.uniform(-1, 1, count)), rng.uniform(0, 2 * np.pi, count)
        polar = {"magnitude": magnitude, "polar_angle": tilt, "azimuthal_angle": turn}
        densities = (1 + slope * magnitude) / area, np.sin(tilt) / 2, 0 * turn + 0.5 / np.pi
        for (name, values), density in zip(polar.items(), densities, strict=True):
            columns |= {f"{spin}_{name}": values, f"lnpdraw_{spin}_{name}": np.log(density)}
            log_density += np.log(density)
        unit = np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)
        columns |= {spin + axis: magnitude * one for axis, one in zip("xyz", unit, strict=True)}
    return log_density


@pytest.mark.parametrize("layout", ["o3", "cartesian", "polar", "factorised"])
def test_lvk_injections_give_a_known_volume(imported, tmp_path, layout):
    """Within z = 0.5, a quarter are found, by their spins. Half have twice the weight.

    Summed over them, 1 / density is then 1.5 / 4 of the volume in detector-frame masses and
    distance, for isotropic spins. False alarms: 2 in 10,000 each.
    """
    rng, count = np.random.default_rng(0), 40_000
    columns, distance, log_density = campaign(count, rng)
    polar = log_density + with_spins(columns, rng, 0 if layout == "o3" else 3)
    spins = ("spin1", "spin2")
    cartesian = polar - sum(
        np.log(columns[f"{s}_magnitude"] ** 2 * np.sin(columns[f"{s}_polar_angle"])) for s in spins
    )
    is_found = (
        (columns["spin1z"] > 0) & (columns["redshift"] < 0.5) & (columns["spin2_magnitude"] < 0.499)
    )
    weight, joint = 1 + np.arange(count) % 2, "lnpdraw_mass1_source_mass2_source_redshift_"
    with h5py.File(path := tmp_path / "lvk.hdf5", "w") as file:
        if layout == "o3":
            group = file.create_group("injections")
            group.update({k: v for k, v in columns.items() if "_" not in k or "mass" in k})
            group.update(sampling_pdf=np.exp(cartesian), mixture_weight=weight)
            group.update(ifar_gstlal=np.where(is_found, 5, 0.1), ifar_cwb=np.zeros(count))
            group.attrs.update(total_generated=count + 0.5, analysis_time_s=365.25 * 86400 / 2)
        else:
            columns |= {"weights": weight, "o4a_pycbc_far": np.where(is_found, 0.2, np.inf)}
            columns["luminosity_distance"] = distance
            if layout == "cartesian":
                columns[joint + "spin1x_spin1y_spin1z_spin2x_spin2y_spin2z"] = cartesian
            elif layout == "polar":
                angles = "magnitude", "polar_angle", "azimuthal_angle"
                columns[joint + "_".join(f"{s}_{k}" for s in spins for k in angles)] = polar
            else:
                columns |= {"z": columns.pop("redshift"), "lnpdraw_z": log_density}
                columns |= {
                    f"lnpdraw_mass{k}_source": 0 * polar for k in ("1", "2_source_GIVEN_mass1")
                }
            file["events"] = pd.DataFrame(columns).to_records(index=False)
            file.attrs.update(total_generated=count, total_analysis_time=365.25 * 86400 / 2)
    found, total, years = read_injections(imported(path), 0)
    z = np.linspace(0.01, 0.5, 500)
    volume = np.trapezoid(800 * (1 + z) ** 2, LAL.luminosity_distance(z).to_value("Gpc"))
    terms = np.exp(-found.log_density, dtype=float) / total
    assert (len(terms), years) == (is_found.sum(), 0.5)
    assert terms.sum() == pytest.approx(1.5 / 4 * volume, abs=3.7 * np.linalg.norm(terms))
    if layout == "o3":
        z = columns["redshift"][is_found]
        slope = (LAL.luminosity_distance(z + 1e-6) - LAL.luminosity_distance(z)).value / 1e-3
        exact = log_density[is_found] - np.log((1 + z) ** 2 * slope * weight[is_found])
        np.testing.assert_allclose(found.log_density, exact, atol=1e-4)
        np.testing.assert_allclose(found[0], columns["mass1_source"][is_found] * (1 + z), 1e-6)


def test_chimeras_injections_need_their_frame(cli, imported, tmp_path):
    columns, distance, log_density = campaign(500, np.random.default_rng(0))
    with h5py.File(path := tmp_path / "chimera.h5", "w") as file:
        file.update(dict(zip(("m1src", "m2src", "z"), columns.values(), strict=True)))
        file.update(dL=distance / 1000, log_p_draw_nospin=log_density, SNR_net=np.full(500, 12.5))
    options = path, "--out", tmp_path / "out.h5"
    assert cli("import", *options).is_refusal("--frame source")
    assert cli("import", *options, "--frame", "source").is_refusal("--total-generated")
    found = read_injections(
        imported(path, "--frame=source", "--total-generated=5e7", "--snr-cut=12"), 12
    )[0]
    z = columns["redshift"]
    slope = (LAL.luminosity_distance(z + 1e-6) - LAL.luminosity_distance(z)).value / 1e-3
    np.testing.assert_allclose(
        found.log_density, log_density - np.log((1 + z) ** 2 * slope), atol=1e-3
    )


def test_a_samplers_table_is_weighted_and_its_own_prior_is_not_taken_for_ours(
    cli, imported, tmp_path
):
    table = pd.DataFrame(
        {"mass_1": 20, "mass_1_det": [36, 38, 35], "mass_2_det": 30, "weights": [3, 0, 1]}
    )
    table = table.assign(luminosity_distance_Mpc=500, log_prior=-40, log_likelihood=9, event="GW1")
    table.to_csv(path := tmp_path / "a.csv")
    options = "--prior", "flat", "--distance-unit", "gpc"
    mass, _, distance, log_prior = read_events(imported(path, *options)).samples
    assert [*mass, *distance, *np.exp(-log_prior)] == pytest.approx([36, 35, 0.5, 0.5, 1.5, 0.5])
    options += "--out", tmp_path / "other.h5"
    assert cli("import", path, *options, "--far", 2).is_refusal("--far does not apply")
    table.assign(event=["GW1", "GW1", "GW2"]).to_csv(path)
    assert cli("import", path, *options).is_refusal("several events")


def test_catalogues_imported_apart_can_be_merged(cli, imported, data, tmp_path):
    files = data / "peers/pesummary.h5", data / "peers/bilby-plain.json"
    assert cli("import", *files, "--prior=dl2", "--out", tmp_path / "x").is_refusal(
        "unlike --prior"
    )
    first = imported(files[0], "--label", "c01:test").rename(tmp_path / "first.h5")
    assert cli("import", first, files[1], "--out", tmp_path / "x").is_refusal("same event twice")
    (second := tmp_path / "second.csv").write_text(TABLE)
    merged = imported(first, second, "--prior=dl2", "--distance-unit=Mpc")
    assert EventsFile(merged).names == ["pesummary", "second"]
