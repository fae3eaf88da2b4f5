import numpy as np
import pytest
from scipy.stats import spearmanr

from sirenmdc.blinding.fiducial import QUANTILES, Copula, draw_fiducial
from sirenmdc.config.schema import Config, Fiducial
from sirenmdc.errors import UserError
from sirenmdc.models.population import Population


def test_copula_has_the_published_quantiles_and_correlations():
    drawn = Copula.gwtc3().draw(200_000, np.random.default_rng(0))
    for name, quantiles in QUANTILES.items():
        below = [np.mean(drawn[name] < value) for value in quantiles]
        assert below == pytest.approx([0.05, 0.5, 0.95], abs=0.005)
    assert spearmanr(drawn["m_low"], drawn["delta_m"])[0] == pytest.approx(-0.8, abs=0.01)
    assert spearmanr(drawn["gamma"], drawn["R0"])[0] == pytest.approx(-0.6, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_draws_keep_to_the_priors_and_the_window(seed):
    bounds = Config(priors={"alpha": (3.5, 3.6)}).bounds
    values = draw_fiducial(Fiducial(), bounds, np.random.default_rng(seed))
    assert all(low < values[name] < high for name, (low, high) in bounds.items())
    assert 60 <= values["H0"] <= 80
    assert 0.2 <= values["Om0"] <= 0.4
    assert 1e5 <= Population.at(values).yearly_count() <= 1.6e5


def test_given_values_are_kept_and_an_empty_prior_is_refused():
    rng = np.random.default_rng(0)
    assert draw_fiducial(Fiducial(values={"H0": 55}), Config().bounds, rng)["H0"] == 55
    with pytest.raises(UserError, match="widen"):
        draw_fiducial(Fiducial(), Config(priors={"H0": (100, 120)}).bounds, rng)


def test_a_users_posterior_is_smoothed_and_never_copied(tmp_path):
    rng = np.random.default_rng(0)
    alpha, noise = rng.normal(5, 0.1, 4000), rng.normal(0, 0.01, 4000)
    table = np.column_stack([alpha, 2 * alpha - 6 + noise, np.full(4000, 30), alpha + 30])
    np.savetxt(tmp_path / "mine.csv", table, header="alpha mmin mpp H0")
    settings = Fiducial(posterior=tmp_path / "mine.csv", yearly_count=(0, 1e9))
    drawn = [draw_fiducial(settings, Config().bounds, rng) for _ in range(12)]
    ours = {name: np.array([one[name] for one in drawn]) for name in drawn[0]}
    assert abs(ours["alpha"] - 5).max() < 0.5
    assert not np.isin(ours["alpha"], alpha).any()
    assert abs(ours["m_low"] - 2 * ours["alpha"] + 6).max() < 0.1
    assert ours["H0"].min() > 60
    assert np.ptp(ours["mu_g"]) > 0


def test_a_larger_models_parameters_are_drawn_from_their_ranges():
    config = Config(fiducial={"model": {"cosmology": "w0wa"}, "ranges": {"WA": [0.5, 0.6]}})
    values = draw_fiducial(config.fiducial, config.bounds, np.random.default_rng(0))
    assert -1.2 < values["w0"] < -0.8
    assert 0.5 < values["wa"] < 0.6
