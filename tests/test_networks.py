import numpy as np
import pytest

from sirenmdc.config.loading import validate
from sirenmdc.config.schema import Config
from sirenmdc.detector import engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.noise import NoiseCurve
from sirenmdc.detector.surrogate import Surrogate
from sirenmdc.errors import UserError
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.simulate.snr_density import SnrDensity
from sirenmdc.simulate.sources import draw_sources

SOURCES = draw_sources(Population.at(PAPER_LIKE), 0, range(3200))
FREQUENCY, PSD = NETWORKS["et-2l"][0].noise.table


def own_network(folder, noise_type):
    sites = [(40.5167, 9.4167, 45), (50.7231, 5.9206, 90)]
    noise = {"noise": "noise.txt", "noise_type": noise_type}
    keys = "latitude", "longitude", "bisector"
    return validate({"network": [dict(zip(keys, s, strict=True)) | noise for s in sites]}, folder)


def test_a_users_own_sites_and_psd_give_the_named_networks_snr(tmp_path):
    np.savetxt(tmp_path / "noise.txt", np.column_stack([FREQUENCY, PSD]))
    ours = engine.snr(own_network(tmp_path, "PSD").detectors, SOURCES.take(slice(32)))
    assert ours == pytest.approx(engine.snr(Config().detectors, SOURCES.take(slice(32))), rel=1e-9)


@pytest.mark.parametrize(("power", "stated", "actual"), [(1, "asd", "psd"), (0.5, "psd", "asd")])
def test_values_that_contradict_the_statement_are_refused(tmp_path, power, stated, actual):
    np.savetxt(tmp_path / "noise.txt", np.column_stack([FREQUENCY, PSD**power]))
    with pytest.raises(UserError, match=f"set noise_type: {actual}"):
        own_network(tmp_path, stated).generation()


@pytest.mark.parametrize(
    "text",
    [
        "2.5 1e-22\n100 2.5e-24\n",
        "\ufeffMy detector\r\nf,ASD\r\n2.5,1e-22\r\n\r\n100, 2.5E-24 # best\r\n",
        "2,5;1e-22\n100;2,5e-24\n;\n",
    ],
)
def test_noise_files_as_people_save_them(tmp_path, text):
    (tmp_path / "noise").write_bytes(text.encode())
    expected = [[2.5, 100], [1e-44, 6.25e-48]]
    np.testing.assert_allclose(NoiseCurve(tmp_path / "noise").table, expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2 1e-22 1e-23\n100 1e-24 1e-23\n", "line 1"),
        ("2 1e-22\n50 n/a\n100 1e-24\n", "line 2"),
        ("100 1e-22\n50 1e-24\n", "rising"),
        ("2 nan\n100 1e-24\n", "positive"),
        ("", "no noise curve"),
    ],
)
def test_unclear_noise_files_are_refused(tmp_path, text, words):
    (tmp_path / "noise").write_text(text)
    with pytest.raises(UserError, match=words):
        _ = NoiseCurve(tmp_path / "noise").table


def test_the_triangle_has_a_null_stream():
    angles = SOURCES.theta, SOURCES.phi, SOURCES.psi, SOURCES.tcoal
    patterns = np.array([one.response(*angles)[:2] for one in NETWORKS["et-triangle"]])
    assert abs(patterns.sum(axis=0)).max() < 1e-12
    assert np.mean(patterns**2) == pytest.approx(0.75 / 5, rel=0.03)


@pytest.mark.slow
def test_the_fast_snr_and_its_density_follow_a_network_of_unlike_detectors():
    network = NETWORKS["et-2l-ce"]
    surrogate, exact = Surrogate.build(network), engine.snr(network, SOURCES)
    assert np.mean(surrogate.snr(network, SOURCES) / exact) == pytest.approx(1, abs=1.5e-3)
    where = SOURCES.total_mass, SOURCES.delta, SOURCES.luminosity_distance / 100
    ranks = SnrDensity.build(network, surrogate).survival(100 * exact, *where)
    assert np.quantile(ranks, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)
