import numpy as np
import pytest
from scipy.stats import spearmanr

from sirenmdc.blinding.fiducial import QUANTILES, draw_fiducial, draw_smooth_posterior
from sirenmdc.config.schema import Config, Fiducial
from sirenmdc.errors import UserError
from sirenmdc.models.population import Population


def test_copula_has_the_published_quantiles_and_correlations():
    drawn = draw_smooth_posterior(200_000, np.random.default_rng(0))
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
