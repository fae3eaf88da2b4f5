import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from sirenmdc.detector import engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator, uniforms
from sirenmdc.simulate import observations
from sirenmdc.simulate.injections import BLOCK, Campaign
from sirenmdc.simulate.measurement.calibrated_samples import draw_posterior
from sirenmdc.simulate.sources import draw_sources

ET = NETWORKS["et-2l"]
POPULATION = Population.at(PAPER_LIKE)


@given(st.integers(0, 500), st.integers(1, 50), st.integers(1, 13))
def test_a_rows_random_numbers_do_not_depend_on_the_shard(start, count, width):
    whole = uniforms(b"seed", "test", range(start + count), width)
    assert np.array_equal(
        uniforms(b"seed", "test", range(start, start + count), width), whole[start:]
    )
    assert not np.isin(uniforms(b"seed", "other", range(count), width), whole).any()


@pytest.fixture(scope="module")
def universe():
    sources = draw_sources(POPULATION, 0, range(40_000))
    return sources, engine.snr(ET, sources)


def observe(sources, snr, response, floor):
    observed, rows = observations.observe(sources, snr, floor, "calibrated", None, response, 0)
    return observed.measurements, rows


def ranks(universe, response, cut, count, distance_error=1.0):
    """Of the true masses and distance among each event's samples, reweighted to the population."""
    sources, snr = universe
    measured, rows = observe(sources, snr, response, cut)
    result = []
    for i, row in enumerate(rows[:count]):
        samples = draw_posterior(measured.take(i), response.snr_density, 1000, generator(0, i))
        coordinates = *samples[:2], samples.luminosity_distance * distance_error
        weight = POPULATION.rate(*coordinates) / np.exp(samples.log_density)
        if weight.any():
            result.append(weight @ (sources.take(row)[:3] > np.array(coordinates).T) / weight.sum())
    assert len(result) > 0.995 * count
    return np.array(result).T


@pytest.mark.slow
@pytest.mark.parametrize("cut", [12, 60])
def test_true_values_rank_uniformly_among_the_samples(universe, response, cut):
    """False alarms: 6 in 1,000 over both cuts."""
    for rank in ranks(universe, response, cut, 2500):
        assert kstest(rank, "uniform").pvalue > 1e-3
        assert np.mean((rank == 0) | (rank > 1 - 1e-9)) < 0.01


@pytest.mark.slow
def test_the_ranks_see_a_planted_error_in_the_distances(universe, response):
    rank = ranks(universe, response, 60, 1000, distance_error=1.03)[2]
    assert kstest(rank, "uniform").pvalue < 1e-3


@pytest.mark.slow
def test_observed_rows_are_shuffled_and_above_the_floor(universe, response):
    measured, rows = observe(*universe, response, 20)
    assert measured.snr.min() > 20
    assert np.any(universe[1][rows] < 20)
    assert abs(np.corrcoef(rows, np.arange(len(rows)))[0, 1]) < 0.03


@pytest.mark.slow
def test_an_event_far_in_the_tails_gets_distinct_samples(universe, response):
    event = observe(*universe, response, 60)[0].take(0)
    offset = np.sqrt(np.diag(event.covariance)) * [0, -5, 5]
    odd = event._replace(point=event.point * [1, 0, 1] + offset)
    samples = draw_posterior(odd, response.snr_density, 2000, generator(0))
    assert len(np.unique(samples.luminosity_distance)) == 2000
    assert np.all(samples.mass_2_det <= samples.mass_1_det)


@pytest.fixture(scope="module")
def found(response):
    campaign = Campaign(ET, response, 20, 4 * BLOCK, 0)
    blocks = [np.vstack(campaign.found(block)) for block in campaign.blocks()]
    return campaign, np.hstack(blocks)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"m_low": 2, "delta_m": 4, "alpha": 4, "H0": 200, "z_p": 0, "kappa": 3},
        {"m_high": 200, "alpha": 1.5, "beta": -4, "gamma": 4, "z_p": 5, "kappa": 1, "H0": 120},
    ],
)
def test_injections_give_the_detected_fraction_of_any_population(response, found, change):
    """Within four standard errors of a direct count. False alarms: 2 in 10,000."""
    campaign, (*coordinates, log_density, _) = found
    population = Population.at(PAPER_LIKE | change)
    terms = population.rate(*coordinates) / np.exp(log_density) / population.yearly_count()
    snr = response.surrogate.snr(ET, draw_sources(population, 1, range(400_000)))
    direct = snr + np.random.default_rng(0).normal(size=len(snr)) > 20
    error = np.sqrt(terms @ terms / campaign.count**2 + direct.var() / len(direct))
    assert error < 0.05 * direct.mean()
    assert terms.sum() / campaign.count == pytest.approx(direct.mean(), abs=4 * error)


def test_shards_share_out_the_same_blocks(response):
    campaign = Campaign(ET, response, 20, 10 * BLOCK + 5, 0)
    assert np.array_equal(np.concatenate([campaign.blocks(i, 3) for i in range(3)]), range(11))
    assert len(campaign.sources(10)[1]) == 5


@pytest.mark.slow
def test_faint_events_do_not_starve(universe, response):
    """The twin divides the population's weights by the study's prior, as if sampled under it."""
    measured, _ = observe(*universe, response, 12)
    kept = []
    for i in np.flatnonzero(measured.snr < 20)[:400]:
        *coordinates, log_prior = draw_posterior(
            measured.take(i), response.snr_density, 1000, generator(1, i)
        )
        weight = POPULATION.rate(*coordinates) / np.exp(log_prior)
        flat = coordinates[2] ** 2 / np.exp(log_prior)
        squares = weight @ weight, flat.mean() * (weight**2 / flat).sum()
        kept.append(weight.sum() ** 2 / np.array(squares))
    ours, under_flat = np.quantile(kept, 0.02, axis=0)
    assert ours > 100 > under_flat


@pytest.mark.slow
def test_samples_do_not_depend_on_jaxs_precision(universe, response):
    observed = observations.observe(*universe, 60, "calibrated", None, response, 0)[0]
    drawn = []
    for is_double in False, True:
        with jax.enable_x64(is_double):
            drawn.append(next(observed.draw([0], 500, 0)).draws)
    assert np.array_equal(*drawn)
