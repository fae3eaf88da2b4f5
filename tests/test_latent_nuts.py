"""The parts of `latent`'s NUTS, against what they stand for."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from strategies import points
from test_latent import attempt_at_a_low_m_high, row

from sirenmdc.arrays import float64
from sirenmdc.config.schema import Config
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.latent.mixtures import fit_mixtures
from sirenmdc.inference.latent.nuts import setup
from sirenmdc.inference.latent.nuts.joint import Joint, count_terms
from sirenmdc.inference.latent.nuts.smooth import Smoothing
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.tables import Grid
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.samplers.nuts import Density, Nuts, Posterior
from sirenmdc.inference.samplers.transport import Box, Transport
from sirenmdc.inference.target import FitError, TooRoughError
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.models.registry import STANDARD, Model


@pytest.fixture(scope="module")
def smooth_rate():
    smoothing = Smoothing.of(row(PAPER_LIKE), 0.005, STANDARD)
    knots = smoothing.knots(Grid(-3, 5, 0, 0))

    def log_rate(point, logs):
        return smoothing.tables(point, knots)(*logs.astype("f4"))

    gradient = jax.grad(lambda *both: log_rate(*both).sum(), argnums=(0, 1))
    return float64(jax.jit(log_rate)), float64(jax.jit(gradient))


def test_the_smooth_rate_is_the_models_away_from_its_edges(smooth_rate):
    population = Population.at(PAPER_LIKE)
    sources = population.draw(np.random.default_rng(0).uniform(0.02, 0.98, (2000, 3)))
    error = smooth_rate[0](row(PAPER_LIKE)[0], np.log(sources)) - np.log(population.rate(*sources))
    assert abs(np.median(error)) < 2e-3
    assert np.quantile(abs(error), 0.9) < 0.02


def test_the_smooth_rate_keeps_a_narrow_peaks_width(smooth_rate):
    point = PAPER_LIKE | {"sigma_g": 1.0, "lambda_g": 0.5}
    mass = np.linspace(31, 42, 200)
    sources = np.array(np.broadcast_arrays(mass, 20, 0.01))
    smooth = np.exp(smooth_rate[0](row(point)[0], np.log(sources)))
    ours, true = (np.cov(mass, aweights=w) for w in (smooth, Population.at(point).rate(*sources)))
    assert ours == pytest.approx(true, rel=0.03)


@pytest.mark.slow
@given(points)
def test_the_smooth_rate_has_a_finite_gradient_everywhere(smooth_rate, point):
    logs = np.random.default_rng(0).uniform(-4, 7, (3, 2000))
    assert np.isfinite(smooth_rate[0](row(point)[0], logs)).all()
    assert all(np.isfinite(part).all() for part in smooth_rate[1](row(point)[0], logs))


@pytest.mark.slow
@pytest.mark.parametrize("model", [Model("w0wa", "xi0-n", "two-peaks"), Model(mass="moving-peak")])
def test_the_smooth_rate_is_that_of_other_models(model):
    point = PAPER_LIKE | {"m_low": 3.0, "m_high": 150.0, "lambda_g": 0.2, "w0": -0.7, "wa": 0.5}
    point |= {"Xi0": 1.5, "n": 2, "mu_z": 3, "mu_g_low": 10, "sigma_g_low": 1, "lambda_g_low": 0.5}
    rows = row(point, model.names)
    population, smoothing = Population.of(rows[0], model), Smoothing.of(rows, 0.005, model)
    sources = population.draw(np.random.default_rng(0).uniform(0.02, 0.98, (2000, 3)))
    log_rate = float64(jax.jit(lambda point, knots, logs: smoothing.tables(point, knots)(*logs)))
    smooth = log_rate(rows[0], smoothing.knots(Grid(-3, 5, 0, 0)), np.log(sources, dtype="f4"))
    assert np.quantile(abs(smooth - np.log(population.rate(*sources))), 0.9) < 0.02


@pytest.mark.slow
def test_nuts_starts_at_finite_energies_and_is_offered_nothing_for_leaving(reference, narrow):
    """The events say little against a higher m_high, so the count must hold far above it."""
    attempt = attempt_at_a_low_m_high(reference, narrow)
    proposal, far = setup.propose(attempt, Run.start(0), compressed=True), attempt.draws[:8].copy()
    far[:, 2] = np.log(900)
    assert attempt.exact.prior.points(far)[:, NAMES.index("m_high")] == pytest.approx(900)
    assert abs((proposal.fallback or proposal.sums).weigh(far)[0]).max() < 1
    density, data, *_ = proposal.sample._posterior
    for vector in proposal.sample._first:
        value, gradient = density.at(data, vector)
        assert np.isfinite([value, gradient.sum()]).all()


def test_seventy_coordinates_are_whitened_from_few_draws():
    rng = np.random.default_rng(0)
    draws, box = rng.normal(size=(1120, 70)), Box(*np.outer([-30, 30], np.ones(70)))
    transport = Transport(draws[:560], box, unbounded=True)
    white = transport.whiten(draws[560:])[0]
    assert white.std(axis=0) == pytest.approx(1, abs=0.2)
    assert transport.restore(white)[0] == pytest.approx(draws[560:], abs=1e-6)
    assert count_terms(white).shape[1] < 300


def gaussian_nuts(size, wall=0.0, drift=0.0, deviation=1.0):
    def log_density(x):
        edge = wall * jnp.maximum(x[0] - 1, 0) ** 2 - drift * jnp.maximum(x[1] - 1, 0) ** 2
        return -jnp.sum((x / deviation) ** 2, dtype=float) / 2 - edge

    density = Density(lambda _, x: jax.value_and_grad(log_density)(x))
    first = np.minimum(np.random.default_rng(0).normal(size=(4, size)), 0.9 if wall else np.inf)
    posterior = Posterior(
        density, (), np.ones(size, bool), lambda x: x, 2, lambda x: x[:, 1].max() > 10
    )
    return Nuts(posterior, deviation * first, Run.start(0))


def test_nuts_keeps_no_latent_draws_and_does_not_hang_on_threads(three_threads):
    """From a thread of its own, with more chains than threads. Every draw would take 25 MB."""
    nuts = gaussian_nuts(4000, deviation=0.8)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(nuts, 10).result(timeout=120)
        tracemalloc.start()
        chains, diagnostics = pool.submit(nuts, 2000).result(timeout=120)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert chains.shape[0] * chains.shape[1] * 4000 * 8 > 10 * peak
    assert chains.std(axis=(0, 1)) == pytest.approx(0.8, rel=0.1)
    assert diagnostics["divergent_fraction"] == 0
    assert nuts.run.calls > diagnostics["leapfrog_steps"] * chains.shape[0] * chains.shape[1]
    value, gradient = nuts._posterior.density.at((), vector := np.linspace(-1, 1, 4000))
    assert value == pytest.approx(-vector @ vector / 1.28, rel=1e-6)
    assert gradient == pytest.approx(-vector / 0.64, abs=1e-5)


def test_nuts_that_keeps_diverging_fails():
    with pytest.raises(FitError, match="diverging"):
        gaussian_nuts(2, wall=1e14)(1000)


def test_nuts_gives_up_a_density_that_lures_a_chain_away():
    with pytest.raises(TooRoughError):
        gaussian_nuts(2, drift=0.6)(1000)


def joint_of(folder, n_events, seed):
    """The joint posterior of the first events, under priors that are narrow about one point."""
    files = (
        read_events(folder / "events.h5", n_events),
        read_injections(folder / "injections.h5", 60),
    )
    centre = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0}
    ranges = {name: (0.9 * value, 1.1 * value) for name, value in centre.items()}
    prior, full = Prior(Config(priors=ranges).of_fit("mc").priors), MonteCarlo.of(*files)
    draws, found = prior.draw(500, np.random.default_rng(seed)), full.injections
    model = Joint(prior, Smoothing.of(prior.points(draws), 0.01, STANDARD))
    transport = Transport(draws, prior.box, unbounded=True)
    injections = *found.coordinates, np.log(found.weight) + found.log_scale
    mixtures = fit_mixtures(*full.events, np.arange(n_events), 1)
    return model, model.data(transport, full.grid, *mixtures, injections)


@float64
def lowered_gradient(folder, n_events, seed):
    model, arrays = joint_of(folder, n_events, seed)
    vector = np.random.default_rng(0).standard_normal(13 + 3 * len(arrays.is_real), np.float32)
    return jax.jit(model.gradient).lower(arrays, vector), (arrays, vector)


def test_two_catalogues_have_one_program_whose_scatters_are_in_float64(data):
    first, second = (lowered_gradient(data, n, n)[0].as_text() for n in (40, 59))
    assert first == second
    scatters = [part.split("->")[1].split()[0] for part in first.split('stablehlo.scatter"')[1:]]
    assert scatters
    assert all(result.endswith("f64>") for result in scatters)


@pytest.mark.slow
def test_the_gradient_on_four_devices_equals_that_on_one(data, tmp_path):
    """Each number of simulated devices needs a process of its own, which runs this file."""
    for count in "1", "4":
        command = [sys.executable, __file__, data, tmp_path / count]
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": count}
        subprocess.run(command, env=environment, check=True, timeout=300)
    one, four = (np.load(tmp_path / f"{count}.npz") for count in (1, 4))
    assert (one["reduces"], four["reduces"]) == (False, True)
    np.testing.assert_allclose(four["value"], one["value"], rtol=1e-6)
    np.testing.assert_allclose(four["gradient"], one["gradient"], rtol=1e-3, atol=1e-3)


@float64
def save_gradient(folder, output):
    lowered, arguments = lowered_gradient(folder, 59, 0)
    compiled = lowered.compile()
    value, gradient = compiled(*arguments)
    np.savez(output, value=value, gradient=gradient, reduces="all-reduce" in compiled.as_text())


if __name__ == "__main__":
    save_gradient(*map(Path, sys.argv[1:]))
