"""Fits with a smoothness prior, against answers that are known exactly."""

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm
from scipy.special import softmax

from sirenmdc.arrays import float64
from sirenmdc.config.priors import marginals
from sirenmdc.config.schema import Config
from sirenmdc.inference import summed
from sirenmdc.inference.bending import Bend
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.correction import MAX_RMS
from sirenmdc.inference.cutoff_jumps import CutoffJumps
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood.estimator import Estimate, Evaluation
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.prior import HeldScales, Prior
from sirenmdc.inference.samplers.hmc import Hmc
from sirenmdc.inference.samplers.markov import MAX_DIVERGENT, MAX_R_HAT, effective_size
from sirenmdc.inference.samplers.skew import Evened, find_skews
from sirenmdc.inference.sliding import Slide
from sirenmdc.inference.target import Target
from sirenmdc.inference.whitening import Whitened
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.registry import Model
from sirenmdc.models.splines import Spline

MODEL = Model(rate="spline(knots=7)", cosmology="spline(knots=4)")
HUBBLE, RATE = sorted(MODEL.smoothness(), key=lambda one: one.name)
ERRORS = 4.5
"""A right mean lies so many of its errors away once in 150,000 times, and some 40 are tested."""


def prior_with(model=MODEL, **given):
    """The vectors and their scales are free, and so is H0."""
    middles = {k: sum(v.prior) / 2 for k, v in model.parameters.items() if not v.vector}
    return Prior(marginals(middles | {"H0": (50.0, 90.0)} | given, model), model)


class Readings:
    """In place of a catalogue: readings of the first three knots of the rate, with unit errors."""

    def __init__(self, each):
        self.knots, self.n_events = np.repeat(np.arange(3), each), 3 * each
        noise = np.random.default_rng(0).normal(size=self.n_events)
        self.values = np.array([0.2, 0.5, 0.6])[self.knots] + noise
        self.weight = 1.0

    def evaluate(self, points, count_slope=None):
        residuals = self.values - points[:, RATE.columns[self.knots]]
        terms, one = -self.weight * residuals**2 / 2, np.ones(len(points))
        gradient = self.weight * residuals @ np.eye(points.shape[1])[RATE.columns[self.knots]]
        estimate = Estimate(terms.sum(axis=1) - one, one, one, one, one > 0)
        return Evaluation(estimate, terms, terms, gradient)

    def __call__(self, points):
        return self.evaluate(points).estimate


def exact_moments(readings):
    """The posterior's means and mean squares of the rate's knots and log scale, by quadrature."""
    low, high = MODEL.parameters[MODEL.names[RATE.scale_column]].prior
    log_scales, design = (
        low + (high - low) * (np.arange(400) + 0.5) / 400,
        np.eye(6)[readings.knots],
    )
    linear, log_weights, moments = readings.weight * readings.values @ design, [], []
    for log_scale in log_scales:
        of_prior = np.exp(2 * log_scale) * RATE.root @ RATE.root.T
        covariance = np.linalg.inv(np.linalg.inv(of_prior) + readings.weight * design.T @ design)
        mean = covariance @ linear
        shrinkage = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(of_prior)[1]
        log_weights.append((mean @ linear + shrinkage) / 2)
        moments.append(np.r_[mean, log_scale, mean**2 + np.diag(covariance), log_scale**2])
    return softmax(log_weights) @ moments


def numerical_gradient(function, rows, step=1e-6):
    moves = step * np.eye(rows.shape[1])
    return np.transpose([(function(rows + d) - function(rows - d)) / (2 * step) for d in moves])


def test_the_prior_is_the_normalised_density_of_its_parts():
    prior = prior_with()
    position = prior.draw(5, np.random.default_rng(0))
    for point, at in zip(prior.points(position), position, strict=True):
        expected = at.sum() - np.log(40.0) - np.log(3.5) - np.log(2.3)
        for one in HUBBLE, RATE:
            covariance = np.exp(2 * point[one.scale_column]) * one.root @ one.root.T
            expected += stats.multivariate_normal(cov=covariance).logpdf(point[one.columns])
        assert prior.log_density(at[None])[0] == pytest.approx(expected)


def test_the_priors_draws_are_of_that_density():
    prior = prior_with()
    points = prior.points(prior.draw(2000, np.random.default_rng(0)))
    for one in HUBBLE, RATE:
        assert stats.kstest(one.whiten(points).ravel(), "norm").pvalue > 1e-4


def test_the_priors_gradient_is_right_and_jax_finds_the_same():
    prior = prior_with()
    position = prior.draw(3, np.random.default_rng(0))
    traced = float64(jax.grad(lambda rows: prior.log_density_inside(rows).sum()))(position)
    assert prior.gradient(position) == pytest.approx(np.asarray(traced), rel=1e-8, abs=1e-8)


def test_the_search_climbs_in_unit_gaussian_numbers_with_the_right_gradient():
    held = HeldScales(prior_with(), 0.5)
    target = Target(held, Readings(20), Run.start(0))
    probit = np.random.default_rng(0).normal(size=(3, len(held.sampled)))
    points = held.points(held.box.position(probit))
    assert points[:, RATE.scale_column] == pytest.approx(-0.25)
    of_rate = probit[:, np.searchsorted(held.sampled, RATE.columns)]
    assert RATE.whiten(points) == pytest.approx(of_rate, abs=0.1)
    expected = numerical_gradient(lambda rows: target.in_probits(rows)[0], probit, 1e-5)
    assert target.in_probits(probit)[1] == pytest.approx(expected, abs=1e-4)


def test_a_splines_slopes_slide_its_peak():
    spline = Spline(np.linspace(0, 3, 40), starts_flat=True)
    before, after = (np.exp(-((spline.knots[1:] - peak) ** 2) / 0.05) for peak in (1.6, 1.4))
    assert expm(0.2 * spline.slopes()) @ before == pytest.approx(after, abs=0.01)


@pytest.mark.parametrize("fixed", [{}, {"hubble_knot_log_scale": -1.0}])
def test_whitening_and_sliding_are_an_exact_change_of_variables(fixed):
    """Whatever the Gaussian that they are given, here one that has nothing to do with the data."""
    model = Model(mass="spline(knots=7)", cosmology="spline(knots=4)")
    prior, rng = prior_with(model, **fixed), np.random.default_rng(0)
    target, factor = Target(prior, Readings(20), Run.start(0)), rng.normal(size=(10, 10))
    (of_mass,) = (one for one in prior.smoothness if one.mass_slopes is not None)
    slide = Slide(of_mass, model, 10.0, 0.7)
    information, typical = factor @ factor.T + np.eye(10), prior.draw(1, rng)[0]
    whitened = Whitened(target, information, rng.normal(size=10), [slide], typical)
    white = rng.normal(size=(4, len(prior.sampled)))
    position, (value, gradient) = whitened.position(white), whitened.log_density(white)
    assert whitened.probit(position) == pytest.approx(white, abs=1e-6)

    expected = numerical_gradient(lambda rows: whitened.log_density(rows)[0], white, 1e-5)
    assert gradient == pytest.approx(expected, abs=1e-4)
    jacobians = numerical_gradient(whitened.position, white, 1e-5).swapaxes(0, 1)
    assert np.ptp(value - target(position) - np.linalg.slogdet(jacobians)[1]) < 1e-4


@pytest.mark.parametrize("weight", [1.0, 0.0], ids=["strong data", "no data"])
@pytest.mark.slow
def test_chains_find_the_exact_posterior_of_the_knots_and_their_scales(weight):
    """Three knots are read to 0.03, and the rest, with all of H(z), are left to the prior."""
    prior, readings, run = prior_with(), Readings(1000), Run.start(0)
    readings.weight = weight
    rough = prior.points(prior.draw(256, run.rng()))
    if weight:
        rough[:, RATE.columns] = run.rng().normal(0.4, 0.2, (256, 6))
    rough = prior.positions(rough)
    whitened = Whitened.among(rough, Target(prior, readings, run), run.at("whitening"))
    starts, covariance = whitened.with_likely_scales(rough[:8], run.rng())
    sampler = Hmc(starts, covariance, whitened.log_density, whitened, (15, 20, 10), run)
    chains, diagnostics = sampler(1500)
    assert diagnostics["r_hat"] < MAX_R_HAT
    assert diagnostics["divergent_fraction"] < MAX_DIVERGENT
    assert diagnostics["leapfrog_steps"] < 8

    points = prior.points(np.vstack(chains)).reshape(*chains.shape[:2], -1)
    of_rate = points[..., np.r_[RATE.columns, RATE.scale_column]]
    unit_scale = (points[..., [HUBBLE.scale_column]] + 2.3) / 2.3
    of_hubble = np.dstack([HUBBLE.whiten(points) ** 2, unit_scale, unit_scale**2])
    found = np.dstack([of_rate, of_rate**2, of_hubble])
    expected = np.r_[exact_moments(readings), 1, 1, 1, 1 / 2, 1 / 3]
    error = found.std(axis=(0, 1)) / np.sqrt(effective_size(found))
    assert np.all(abs(found.mean(axis=(0, 1)) - expected) < ERRORS * error)


def test_the_bend_straightens_a_ridge_that_is_straight_in_the_positions():
    rng = np.random.default_rng(0)
    probit = rng.normal(-0.8, 0.3, 2000)
    rows = np.column_stack([10 * stats.norm.cdf(probit) + rng.normal(0, 0.01, 2000), probit])
    bend = Bend.of(rows.mean(axis=0), np.cov(rows.T), np.array([1]))
    off_the_line = [
        np.linalg.cholesky(np.cov(x.T[::-1]))[1, 1] for x in (rows, bend.straight(rows))
    ]
    assert off_the_line[0] > 0.1
    assert off_the_line[1] < 0.015
    assert bend.bent(bend.straight(rows)) == pytest.approx(rows)


class Cliff:
    """In its own coordinates: a Gumbel density along the first axis, and Gaussian in the rest."""

    probit = position = staticmethod(lambda rows: rows)

    def log_density(self, rows):
        first, rest = rows[:, 0], rows[:, 1:]
        value = -first - np.exp(-first) - np.sum(rest**2, axis=1) / 2
        return value, np.column_stack([np.expm1(-first), -rest])


def test_a_skew_is_found_where_there_is_one_and_is_an_exact_change_of_variables():
    rng, cliff = np.random.default_rng(0), Cliff()
    draws = np.column_stack([rng.gumbel(size=1000), rng.normal(size=(1000, 3))])
    even = Evened(cliff, found := find_skews(cliff, draws))
    assert len(found["knee"]) == 1
    assert abs(stats.skew(even.probit(draws)[:, 0])) < 0.3 * stats.skew(draws[:, 0])

    points = even.probit(draws[:5])
    value, gradient = even.log_density(points)
    assert even.position(points) == pytest.approx(draws[:5])
    expected = numerical_gradient(lambda rows: even.log_density(rows)[0], points)
    assert gradient == pytest.approx(expected, abs=1e-5)
    volumes = np.linalg.slogdet(numerical_gradient(even.position, points).swapaxes(0, 1))[1]
    assert value == pytest.approx(cliff.log_density(draws[:5])[0] + volumes, abs=1e-5)


def test_jumps_of_the_cutoff_find_a_plateau_that_the_pilot_missed_and_give_it_its_weight():
    model = Model(mass="spline(knots=4)")
    prior, rng = prior_with(model, m_high=(50.0, 200.0)), np.random.default_rng(0)
    axis = list(prior.sampled).index(model.names.index("m_high"))

    def target(position):
        """A peak that holds 70%, and a plateau from 100 to 200 solar masses."""
        x = position[:, axis]
        plateau = stats.uniform.pdf(x, np.log(100), np.log(2))
        return np.log(0.7 * stats.norm.pdf(x, np.log(80), 0.02) + 0.3 * plateau + 1e-300)

    target.prior = prior
    chains = prior.draw(1, rng).repeat(1000, axis=0)
    chains[:, axis] = rng.normal(np.log(80), 0.02, 1000)
    jump = CutoffJumps(target, Slide(model.smoothness()[0], model, 10.0, 0.7), chains)
    for _ in range(15):
        chains = jump(chains, rng)
    assert np.mean(chains[:, axis] > np.log(100)) == pytest.approx(0.3, abs=ERRORS * 0.0145)


@pytest.mark.slow
def test_a_whole_fit_of_a_spline_in_mass_matches_brute_force(reference, monkeypatch):
    """It goes the way of a large catalogue, whose draws are weighted through fine sums."""
    monkeypatch.setattr(summed, "_CHEAP_TO_REWEIGHT", 0)
    events, (found, total, *_) = reference
    # The injections are repeated, or their guard would bound so wide a posterior.
    injections = Injections(Draws(*(np.tile(column, 12) for column in found)), 12 * total)
    model = {"mass": {"name": "spline", "knots": 4}}
    priors = {k: PAPER_LIKE[k] for k in ("Om0", "beta", "gamma", "kappa", "z_p")}
    priors |= {"m_low": 4.0, "delta_m": 8.0, "H0": [55, 80], "alpha": [2.3, 3.3]}
    priors |= {"m_high": [60, 150], "mass_knot_log_scale": [-1.5, -0.5]}
    settings = Config(priors=priors, fit={"model": model, "effective_samples": 400}).of_fit("mc")
    result = fit(MonteCarlo.of(events, injections, model=settings.model), settings, Run.start(0))
    points, diagnostics, *_ = result.outcome
    assert diagnostics["correction_rms"] <= MAX_RMS

    prior, run = result.prior, Run.start(1)
    drawn = prior.draw(12_000, run.rng())
    exact = Target(prior, MonteCarlo.of(*reference, model=settings.model), run)
    weight, sampled = softmax(exact.log_likelihood(drawn)), prior.positions(points)
    effective = 1 / np.sum(weight**2)
    assert effective > 300
    deviation = np.sqrt(weight @ (drawn - weight @ drawn) ** 2)
    error = deviation * np.sqrt(1 / 400 + 1 / effective)
    assert np.all(abs(sampled.mean(axis=0) - weight @ drawn) < ERRORS * error)
    assert sampled.std(axis=0) == pytest.approx(deviation, rel=0.2)
