import h5py
import numpy as np
import pandas as pd
import pytest

from sirenmdc.detector import engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.source import Sources
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.simulate.sources import draw_sources

ET = NETWORKS["et-2l"]


def test_snr_matches_gwfast(cli, data, tmp_path):
    assert cli("snr", data / "sources.csv", "--out", tmp_path / "out.csv").status == 0
    table = pd.read_csv(tmp_path / "out.csv")
    error = abs(table.snr / table.snr_converged - 1)
    assert len(error) == 120
    assert error.median() < 1e-3
    assert error.max() < 1e-2


def test_threads_change_no_snr(request):
    sources = draw_sources(Population.at(PAPER_LIKE), 3, range(100))
    alone = engine.snr(ET, sources)
    request.getfixturevalue("three_threads")
    assert np.array_equal(engine.snr(ET, sources), alone)


def marginal_errors(matrices):
    matrices = matrices + np.diag([0, 0, 0, 1, 1, 1, 1, 0, 1, 1, 1])
    scale = np.sqrt(np.einsum("nii->ni", matrices))
    inverse = np.linalg.inv(matrices / scale[:, :, None] / scale[:, None])
    return np.sqrt(np.einsum("nii->ni", inverse)) / scale


def test_fisher_matches_gwfast(cli, data, tmp_path):
    assert cli("fisher", data / "sources.csv", "--out", tmp_path / "out.h5").status == 0
    with h5py.File(tmp_path / "out.h5") as ours, h5py.File(data / "fisher.h5") as theirs:
        assert ours["fisher"].attrs["parameters"] == theirs["fisher"].attrs["parameters"]
        ratio = marginal_errors(ours["fisher"][:20]) / marginal_errors(theirs["fisher"][:])
    assert np.all(np.median(abs(ratio - 1), axis=0) < 0.02)


def test_edge_cases_are_finite():
    """Equal masses with equal and extreme spins, face on at the pole; and one below the band."""
    rows = [[30, 30, 1, 0, 0, 0, 0, 0, 0, 1, 1], [4e4, 3e4, 1, 1, 1, 1, 1, 0.5, 1, 0, 0]]
    sources = Sources(*np.array(rows, float).T)
    loud, silent = engine.snr(ET, sources)
    assert 100 < loud < 1000
    assert silent == 0
    assert np.isfinite(engine.fisher(ET, sources)).all()


@pytest.mark.slow
def test_surrogate_is_unbiased_against_full_waveforms(response):
    sources = draw_sources(Population.at(PAPER_LIKE), 0, range(12_000))
    ratio = response.surrogate.snr(ET, sources) / engine.snr(ET, sources)
    assert np.median(abs(ratio - 1)) < 0.005
    for light_to_heavy in np.array_split(np.argsort(sources.total_mass), 4):
        assert ratio[light_to_heavy].mean() == pytest.approx(1, abs=1.5e-3)


def test_stand_in_covariances_are_positive_for_any_reading(response):
    rng = np.random.default_rng(0)
    coarse = np.column_stack([rng.uniform(-1, 9, 20_000), rng.uniform(-1.5, 2, 20_000)])
    snr = np.exp(rng.uniform(np.log(8), np.log(1e5), 20_000))
    covariance = response.stand_ins.covariance(coarse, snr, rng.random(20_000))
    assert np.all(np.linalg.eigvalsh(covariance) > 0)
