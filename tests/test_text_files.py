"""Tables and noise curves as people join, comment and measure them."""

import h5py
import numpy as np
import pandas as pd
import pytest

from sirenmdc.config.loading import validate
from sirenmdc.detector import engine
from sirenmdc.detector.network import NETWORKS, site, typical_snr
from sirenmdc.detector.noise import NoiseCurve
from sirenmdc.detector.source import with_nuisance
from sirenmdc.errors import UserError
from sirenmdc.io.tables import Table


def column_h0(tmp_path, text, **options):
    (tmp_path / "table.csv").write_text(text)
    wanted = ["a", "H0", *["weight"] * bool(options)]
    return Table(tmp_path / "table.csv", wanted, **options).numbers["H0"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "a,H0\n1,70\na,H0\n2,80\n",
        "\ufeffa,H0\r\n1,70\r\n\ufeffa,H0\r\n2,80\r\n",
        "# a H0\n1 70\n# a H0\n2 80\n",
        "name,note,tag,a,H0\nx,y,z,1,70\nname,note,tag,a,H0\nx,y,z,2,80\n",
        "name,a,H0\nx,1,70\n#y,1,75\n  # z,1,76\nw,2,80\n",
        'name,a,H0\nx,1,70\n# of the run,"b\nw,2,80\n',
        "a,H0\n#H0,a\n1,70\n2,80\n",
        "The a and H0 of my run\na H0\n1 70\n2 80\n",
    ],
)
def test_every_row_is_read_and_no_comment(tmp_path, text):
    assert column_h0(tmp_path, text) == [70, 80]


def test_a_header_far_down_a_joined_table(tmp_path):
    assert column_h0(tmp_path, ("a,H0\n" + "1,70\n" * 150) * 2) == [70] * 300


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,H0\n1,70\nH0,a\n80,2\n", "line 3: a second header differs"),
        ("# a H0\n1 70\n# H0 a\n80 2\n", "line 3: a second header differs"),
        ("1,70\na,H0\n2,80\n", "line 1: a row lies above the header"),
        ("a,H0\n1,70\na,H0,weight\n2,80,1\n", "line 2: a row lies above the header"),
        ("name,a,H0\nx,1,70\ny,2,80\nTotal,3,150\n", "line 4: this row sums up"),
        ('a,H0,note\n1,70,"x\n2,80,y\n', "line 2: a quote is never closed"),
    ],
)
def test_rows_that_would_be_lost_or_misread_are_refused(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        column_h0(tmp_path, text, some=True)


@pytest.mark.parametrize("command", ["snr", "fisher"])
def test_sources_in_other_units_are_refused(cli, data, tmp_path, command):
    out = "--out", tmp_path / "out"
    assert cli(command, data / "cases/sources-gps-time.csv", *out).is_refusal("tcoal", "GPS")
    sources, path = pd.read_csv(data / "sources.csv"), tmp_path / "sources.csv"
    sources.assign(luminosity_distance=1000 * sources.luminosity_distance).to_csv(path)
    assert cli(command, path, *out).is_refusal("luminosity_distance", "Mpc")
    sources[:1].assign(mass_1_det=39, mass_2_det=36, luminosity_distance=410).to_csv(path)
    assert cli(command, path, *out).is_refusal("luminosity_distance", "Mpc")


@pytest.mark.parametrize(
    ("name", "config"), [("sources-high-mass-ratio", None), ("roll-off-sources", "roll-off.yaml")]
)
def test_the_snr_matches_lals(cli, data, tmp_path, name, config):
    options = ["--config", data / "cases" / config] if config else []
    assert cli("snr", data / f"cases/{name}.csv", *options, "--out", tmp_path / "out").status == 0
    table = pd.read_csv(tmp_path / "out")
    assert table.snr.tolist() == pytest.approx(table.snr_lal.tolist(), rel=0.003)


def test_unequal_masses_with_spins_against_the_orbit_have_converged(monkeypatch):
    rng, network = np.random.default_rng(0), NETWORKS["et-2l"]
    ratio, total = rng.uniform(5, 30, 48), rng.uniform(400, 2500, 48)
    unit = rng.random((48, 8)) * [1, 1, 1, 1, 1, 1, 0.05, 1]
    sources = with_nuisance(total / (1 + 1 / ratio), total / (1 + ratio), np.ones(48), unit)
    snr = engine.snr(network, sources)
    monkeypatch.setattr(engine, "_ONE_SEGMENT_UP_TO", 0.1)
    assert snr == pytest.approx(engine.snr(network, sources), rel=0.01)


def test_a_fisher_matrix_has_the_same_snr(cli, data, tmp_path):
    path = data / "cases/sources-high-mass-ratio.csv"
    assert cli("fisher", path, "--out", tmp_path / "out.h5").status == 0
    with h5py.File(tmp_path / "out.h5") as file:
        snr = 2.0 * np.sqrt(file["fisher"][:, 2, 2])  # At 2 Gpc, F = (S/N / dL)^2.
    assert snr == pytest.approx(pd.read_csv(path).snr_lal, rel=0.003)


FREQUENCY = np.arange(1, 2048.1, 0.25)
ASD = 4e-24 * np.sqrt((20 / FREQUENCY) ** 10 + (40 / FREQUENCY) ** 2 + 1 + (FREQUENCY / 400) ** 2)


def heard(tmp_path, asd, power=1):
    """A typical S/N, and the integral of 1 / S(f), which high frequencies count in."""
    np.savetxt(tmp_path / "noise", np.column_stack([FREQUENCY, asd**power]))
    curve = NoiseCurve(tmp_path / "noise", "asd" if power == 1 else "psd")
    return typical_snr(site(0, 0, 0, curve)), curve.weights(np.geomspace(2, 4000, 2000)).sum()


def dip(centre, width, depth):
    return depth ** -np.exp(-(((FREQUENCY - centre) / width) ** 2))


@pytest.mark.parametrize("power", [1, 2], ids=["asd", "psd"])
@pytest.mark.parametrize(
    "factor",
    [
        1 / (1 + (FREQUENCY / 1800) ** 120),
        np.where(FREQUENCY == 2048, 0, 1),
        np.minimum(FREQUENCY / 8, 1) ** 9,
        dip(60, 0.2, 1e6),
        dip(60, 1, 30),
        dip(300, 15, 10),
    ],
    ids=["nyquist", "zero", "high-pass", "notch", "shallow", "broad"],
)
def test_a_filters_dips_add_nothing(tmp_path, factor, power):
    assert heard(tmp_path, ASD * factor, power=power) == pytest.approx(
        heard(tmp_path, ASD), rel=0.025
    )


def test_a_dip_too_wide_to_bridge_is_refused(tmp_path):
    with pytest.raises(UserError, match="dips"):
        heard(tmp_path, ASD * np.where(abs(FREQUENCY - 100) < 30, 0.01, 1))


def test_lines_and_scatter_are_no_dips(tmp_path):
    scatter = np.sqrt(np.random.default_rng(0).gamma(32, 1 / 32, len(ASD)))
    asd = ASD * scatter / dip(60, 0.5, 100) / dip(500, 10, 1000)
    np.savetxt(tmp_path / "noise", np.column_stack([FREQUENCY, asd]))
    assert np.isin(FREQUENCY[8:], NoiseCurve(tmp_path / "noise").fine_table[0]).all()


def test_the_built_in_curves_lose_nothing_below_the_arms_resonance():
    for curve in {detector.noise for network in NETWORKS.values() for detector in network}:
        frequency = curve.table[0]
        assert np.isin(frequency[frequency < 9000], curve.fine_table[0]).all()


@pytest.mark.parametrize(
    "row",
    [
        "2 n/a",
        "2.O 1e-22",
        "2 1e-22x",
        "2 not measured",
        "n/a 1e-22",
        "#REF! 1e-22",
        "2 1e\u221222",
    ],
)
def test_a_damaged_first_row_is_no_title(tmp_path, row):
    (tmp_path / "noise").write_text(f"10 km ET\nf ASD\n{row}\n5 1e-23\n100 1e-24\n")
    with pytest.raises(UserError, match="line 3"):
        _ = NoiseCurve(tmp_path / "noise").table


@pytest.mark.parametrize("width", [4, 7])
def test_a_column_of_a_curve_with_several(tmp_path, width):
    np.savetxt(tmp_path / "et.txt", np.column_stack([FREQUENCY, *[9 * ASD] * (width - 2), ASD]))
    place = {"latitude": 0, "longitude": 0, "bisector": 0, "noise": "et.txt", "noise_type": "asd"}

    def psd(**column):
        return validate({"network": [place | column]}, tmp_path).detectors[0].noise.table[1]

    np.testing.assert_allclose(psd(column=width), ASD**2)
    for column in {}, {"column": width + 1}:
        with pytest.raises(UserError, match=f"has {width} columns; set the site's `column`"):
            psd(**column)
