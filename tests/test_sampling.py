import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import kstest

from sirenmdc.inference import fit as fitting
from sirenmdc.inference import weights
from sirenmdc.inference.chains import effective_size, r_hat, run_chains
from sirenmdc.inference.mc import Estimate, MonteCarlo
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.smc import bridge
from sirenmdc.inference.target import FitError
from sirenmdc.inference.transport import Box
from sirenmdc.io.catalogs import Draws
from sirenmdc.models.parameters import NAMES, PAPER_LIKE, PARAMETERS

DEFAULT = {name: parameter.prior for name, parameter in PARAMETERS.items()}
CENTRE = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0}
NARROW = {name: (0.999 * value, 1.001 * value) for name, value in CENTRE.items()} | {
    "H0": (40, 120),
    "alpha": (2.5, 4.5),
    "gamma": (1, 4),
    "R0": (5, 30),
}


def test_sampler_recovers_a_curved_ridge_with_two_modes():
    """Every moment within five standard errors. The last coordinate fills its box."""
    box = Box(np.array([-6, -2, -5, 0]), np.array([6, 38, 5, 1]))

    def flat(x):
        return np.where(np.all((x > box.low) & (x < box.high), axis=1), 0, -np.inf)

    def log_density(x):
        modes = [np.log(w) - ((x[:, 2] - at) / 0.3) ** 2 / 2 for w, at in ((0.25, -2), (0.75, 2))]
        ridge = -(x[:, 0] ** 2) / 2 - ((x[:, 1] - x[:, 0] ** 2) / 0.2) ** 2 / 2
        return flat(x) + logsumexp(modes, 0) + ridge

    rng = np.random.default_rng(0)
    cloud = bridge(rng.uniform(*box, (1024, 4)), flat, log_density, box, rng)
    chains = run_chains(cloud, log_density, box, 20_000, rng)
    assert r_hat(chains).max() < 1.01
    x, y, z, u = np.moveaxis(chains, -1, 0)
    moments = np.stack([x, x**2, (y - x**2) ** 2, z > 0, (abs(z) - 2) ** 2, u**2], axis=-1)
    error = moments.std(axis=(0, 1)) / np.sqrt(effective_size(moments))
    assert np.all(abs(moments.mean(axis=(0, 1)) - [0, 1, 0.04, 0.75, 0.09, 1 / 3]) < 5 * error)


@pytest.mark.parametrize("bounds", [(0.01, 100), (21, 30), (5, 12), (60, 70)])
def test_R0_is_integrated_out_and_drawn_exactly(bounds):
    """Also where the prior holds only a far tail. False alarms: 4 in 1,000."""
    prior, count, n_events = Prior(DEFAULT | {"R0": bounds}), np.array([3.0, 3.3]), 60
    rate = np.linspace(*bounds, 400_001)
    log_likelihood = n_events * np.log(rate) - count[:, None] * rate
    marginal = prior.log_marginal(Estimate(-count, count, 0, 0, 0), n_events)
    assert np.diff(marginal) == pytest.approx(np.diff(logsumexp(log_likelihood, axis=1)), abs=1e-4)
    drawn = prior.draw_rate(np.full(5000, 3.0), n_events, np.random.default_rng(0))
    ranks = np.interp(drawn, rate, np.cumsum(softmax(log_likelihood[0])))
    assert kstest(ranks, "uniform").pvalue > 1e-3


def test_pareto_k_tells_heavy_tails_from_light():
    unit = np.random.default_rng(0).random(4000)
    assert weights.pareto_k(-1.2 * np.log(unit)) > 0.7
    assert weights.pareto_k(-0.2 * np.log(unit)) < 0.5


@pytest.fixture(scope="module")
def brute_force(reference):
    """The guarded posterior's means and deviations, from prior draws weighted by the full sums."""
    low, high = np.array([NARROW[name] for name in NAMES]).T
    points = np.random.default_rng(0).uniform(low, high, (30_000, len(NAMES)))
    estimate = MonteCarlo.of(*reference)(points)
    log_weight = np.where(estimate.passes_guards, estimate.log_likelihood, -np.inf)
    weight = softmax(log_weight)
    mean = weight @ points
    return mean, np.sqrt(weight @ (points - mean) ** 2), 1 / (weight @ weight)


@pytest.mark.parametrize("wrong_proposal", [False, True])
def test_fit_gives_the_full_estimators_posterior(
    reference, brute_force, monkeypatch, wrong_proposal
):
    """Even from a proposal that is off by half an error. Each mean within four standard errors."""
    mean, deviation, effective = brute_force
    compress, alpha = fitting.compress, NAMES.index("alpha")

    def tilted(*arguments):
        likelihood = compress(*arguments)
        honest = likelihood._estimate

        def estimate(points):
            result = honest(points)
            tilt = 0.5 * points[:, alpha] / deviation[alpha]
            return result._replace(log_likelihood=result.log_likelihood + tilt)

        likelihood._estimate = estimate
        return likelihood

    if wrong_proposal:
        monkeypatch.setattr(fitting, "compress", tilted)
    rng = np.random.default_rng(1)
    samples, diagnostics = fitting.fit(MonteCarlo.of(*reference), Prior(NARROW), 1000, rng)
    draws = np.column_stack([samples[name] for name in NAMES])
    assert diagnostics["effective_samples"].min() >= 1000
    assert (diagnostics["reweighting_efficiency"] < 0.9) == wrong_proposal
    assert diagnostics["n_eff_injections"].min() > 5 * 60
    assert np.all(abs(draws.mean(axis=0) - mean) < 4 * deviation * np.sqrt(1e-3 + 1 / effective))
    assert draws.std(axis=0) == pytest.approx(deviation, rel=0.12)
    assert all(NARROW[k][0] <= v.min() and v.max() <= NARROW[k][1] for k, v in samples.items())


def test_too_few_injections_fail_the_fit(reference):
    events, injections = reference
    few = injections._replace(
        found=Draws(*(column[::10] for column in injections.found)),
        total_generated=injections.total_generated / 10,
    )
    with pytest.raises(FitError, match=r"raise injections\.count"):
        fitting.fit(MonteCarlo.of(events, few), Prior(NARROW), 200, np.random.default_rng(0))


def test_an_impossible_event_is_named(reference):
    events, injections = reference
    samples = Draws(*np.array(events.samples))
    samples.mass_2_det[events.offsets[17] : events.offsets[18]] = 1.4
    likelihood = MonteCarlo.of(events._replace(samples=samples), injections)
    with pytest.raises(FitError, match="event 17 is impossible"):
        fitting.fit(likelihood, Prior(NARROW), 200, np.random.default_rng(0))
