"""Every kernel against the plain likelihood, and what the interface builds on the gradient."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from threading import Thread

import blackjax
import jax
import numpy as np
import pytest
from hypothesis import given
from scipy.special import logsumexp
from strategies import points

from sirenmdc.api import PAPER_LIKE, Likelihood, Model, Population, UserError
from sirenmdc.inference.likelihood import reference as plain
from sirenmdc.inference.likelihood import samples
from sirenmdc.inference.likelihood.kde import SMOOTHING, KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.tables import Axes, build_tables
from sirenmdc.io.catalogs import Draws

POINT = PAPER_LIKE | {"m_low": 4.0, "m_high": 100.0}
ROW = np.array(list(POINT.values()))
KERNELS = ["numba", pytest.param("jax", marks=pytest.mark.slow)]


def minus_one(count):
    return -np.ones_like(count)


def row_of(model):
    middle = {name: np.mean(one.prior) for name, one in model.parameters.items()}
    wiggles = {
        name: 0.3 * np.sin(i)
        for i, name in enumerate(middle)
        if name[-2:].isdigit() and "knot" in name
    }
    point = middle | POINT | {"mu_z": 1.0} | wiggles
    return np.array([point[name] for name in model.names])


def plain_value_and_gradient(log_likelihood, estimator, row):
    """With the step at m_high as wide as the cell of the table that it falls in."""
    model = estimator.grid.model
    axes = Axes(*np.array(build_tables(row[None], estimator.grid).axes[0], float))
    step = Population.of(row, model).mass.support[1]
    width = 2 * np.sqrt((np.log(step) - axes.log_low) / axes.mass_scale)
    with jax.enable_x64(True):
        both = jax.value_and_grad(lambda row: log_likelihood(Population.of(row, model), width))
        return jax.tree.map(np.asarray, jax.jit(both)(row))


def assert_same_gradient(ours, theirs, estimator, row):
    """To 1e-3 of each parameter's own scale: the rms that its gradient has over catalogues.

    Masses that evolve are tabulated on half the knots, which leaves m_high's within 1e-2.
    """
    model = estimator.grid.model
    is_coarse = (np.array(model.names) == "m_high") & model.components[2].evolves()
    tolerance = np.where(is_coarse, 1e-2, 1e-3)
    steps = 1e-3 * (abs(row) + 0.1)
    terms = estimator.evaluate(np.vstack([row, row + np.diag(steps)])).event_terms
    scale = np.linalg.norm(terms[1:] - terms[0], axis=1) / steps
    np.testing.assert_array_less(
        abs(ours - theirs), tolerance * np.maximum(scale, abs(theirs)) + 1e-5
    )


@pytest.fixture(scope="module")
def exact(reference):
    events, injections = reference
    events = events._replace(samples=Draws(*np.array(events.samples, float)))
    return events, injections._replace(found=Draws(*np.array(injections.found, float)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "model",
    [
        Model(),
        pytest.param(Model(mass="moving-peak", cosmology="wcdm"), marks=pytest.mark.slow),
        pytest.param(Model(mass="spline(knots=89)"), marks=pytest.mark.slow),
    ],
    ids=["standard", "evolving", "100 parameters"],
)
def test_mc_and_its_gradient_are_the_plain_likelihoods(exact, model, kernel):
    estimator, row = MonteCarlo.of(*exact, kernel, model=model), row_of(model)
    value, gradient = plain_value_and_gradient(
        lambda population, width: plain.log_likelihood(population, *exact, width), estimator, row
    )
    ours = estimator.evaluate(row[None], minus_one)
    assert ours.estimate.log_likelihood[0] == pytest.approx(value, abs=5e-3)
    assert_same_gradient(ours.gradient[0], gradient, estimator, row)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
def test_kdes_gradient_is_that_of_an_unbinned_kernel_density(exact, kernel):
    (events, injections), estimator = exact, KernelDensity.of(*exact, kernel)

    def log_likelihood(population, width):
        draws, cosmology = events.samples, population.cosmology
        z = cosmology.redshift(draws.luminosity_distance)
        along = population.distance_factor(z, draws.luminosity_distance)
        weight = plain.rate(population, draws, width) / along / np.exp(draws.log_density)
        weight, z = weight.reshape(60, -1), z.reshape(60, -1)
        share = weight / weight.sum(axis=1, keepdims=True)
        variance = (share * (z - (share * z).sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        half_width = (share**2).sum(axis=1) ** 0.2 * variance**0.5
        at = z[..., None] + half_width[:, None, None] * np.array(SMOOTHING.nodes)
        rate = population.distance_factor(at, cosmology.luminosity_distance(at))
        integrals = (weight * (rate @ np.array(SMOOTHING.weights))).mean(axis=1)
        time = events.observing_time_yr
        count = plain.expected_count(population, injections, time, width)
        return jax.numpy.log(time * integrals).sum() - count

    value, gradient = plain_value_and_gradient(log_likelihood, estimator, ROW)
    ours = estimator.evaluate(ROW[None], minus_one)
    assert ours.estimate.log_likelihood[0] == pytest.approx(value, abs=5e-3)
    assert_same_gradient(ours.gradient[0], gradient, estimator, ROW)


@pytest.fixture(scope="module")
def likelihood(data):
    return Likelihood.from_files(data / "events.h5", data / "injections.h5")


@given(points)
def test_no_point_has_a_gradient_that_is_not_a_number(likelihood, point):
    assert np.isfinite(likelihood.gradient({k: [v, v] for k, v in point.items()})).all()


def test_the_events_terms_add_up_and_rows_have_their_own_gradients(likelihood):
    rows = ROW * np.array([[1], [1.02], [0.97]])
    estimate = likelihood.estimate(rows)
    total = likelihood.event_terms(rows).sum(axis=1) - estimate.n_expected
    assert total == pytest.approx(estimate.log_likelihood)
    assert likelihood.event_terms(POINT).shape == (60,)
    assert likelihood.gradient(rows)[0] == pytest.approx(likelihood.gradient(POINT), rel=1e-4)
    with pytest.raises(UserError, match="keep H0"):
        likelihood.gradient(POINT | {"H0": 1})


@pytest.mark.parametrize("method", ["mc", "kde"])
def test_the_variance_is_that_of_the_bootstrap(reference, method):
    """400 resamplings know it to 7%, and the limit is four times that."""
    (events, injections), rng, values = reference, np.random.default_rng(0), []
    population = Population.at(POINT)
    terms, found = (
        population.rate(*np.array(draws[:3], float)) / np.exp(draws.log_density.astype(float))
        for draws in (events.samples, injections.found)
    )
    for _ in range(400):
        means = np.take_along_axis(terms.reshape(60, 500), rng.integers(500, size=(60, 500)), 1)
        count = rng.poisson(1, len(found)) @ found / injections.total_generated
        values.append(np.log(means.mean(axis=1)).sum() - events.observing_time_yr * count)
    variance = Likelihood(*reference, method, Model()).variance(POINT)
    assert variance == pytest.approx(np.var(values), rel=0.28)


@pytest.mark.parametrize("prior", [None, [20, 40], "scale-free"])
def test_R0_is_integrated_out_as_by_quadrature(likelihood, prior):
    low, high = prior if isinstance(prior, list) else (0.01, 100)
    edges = np.linspace(low, high, 401)
    rates = (edges[1:] + edges[:-1]) / 2
    density = 1 / rates if prior == "scale-free" else 1 / (high - low)
    whole = POINT | {"R0": rates}
    terms = likelihood(whole) + np.log(density * np.diff(edges))
    marginal = likelihood.marginalised(prior)
    assert marginal.names == likelihood.names[:-1]
    assert marginal(ROW[:-1]) == pytest.approx(logsumexp(terms), abs=1e-3)
    mean_gradient = np.exp(terms - logsumexp(terms)) @ likelihood.gradient(whole)
    assert marginal.gradient(ROW[:-1]) == pytest.approx(mean_gradient[:-1], rel=2e-3, abs=2e-3)


@pytest.mark.parametrize("is_double", [False, True])
def test_jax_takes_the_likelihood_in_either_precision(likelihood, is_double):
    function, rows = likelihood.jax(), ROW * np.array([[1], [1.02], [-1]])
    with jax.enable_x64(is_double):
        value, gradient = jax.jit(jax.value_and_grad(function))(ROW)
        values, gradients = jax.jit(jax.vmap(jax.value_and_grad(function)))(rows)
        assert jax.jit(function)(ROW) == value
    assert value.dtype == (np.float64 if is_double else np.float32)
    assert value == pytest.approx(likelihood(ROW), abs=1e-3)
    assert np.array(gradient) == pytest.approx(likelihood.gradient(ROW), rel=1e-2, abs=1e-3)
    assert np.array(values) == pytest.approx(likelihood(rows), abs=1e-3)
    assert not np.any(gradients[2])


@pytest.mark.slow
def test_a_large_program_can_call_a_large_model_with_one_thread(reference):
    """Each has arrays enough for JAX to hand them to its threads, of which there is just one."""
    likelihood = Likelihood(*reference, "mc", model := Model(mass="spline"))
    row, function = row_of(model), likelihood.jax()
    kernel = blackjax.hmc(lambda x: function(row + 1e-4 * x), 0.1, np.ones(len(row), "f4"), 2)

    @jax.jit
    @jax.vmap
    def step(key):
        return kernel.step(key, kernel.init(jax.numpy.zeros(len(row))))[0].logdensity

    done = []
    keys = jax.random.split(jax.random.key(0), 8)
    thread = Thread(target=lambda: done.extend(np.array(step(keys)) for _ in range(5)), daemon=True)
    thread.start()
    thread.join(120)
    assert np.array(done) == pytest.approx(np.full((5, 8), likelihood(row)), abs=1)


def test_a_copy_of_a_streamed_likelihood_reads_its_own_file(data, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "BLOCK", 8000)
    (tmp_path / "events.h5").write_bytes((data / "events.h5").read_bytes())
    streamed = Likelihood.from_files(tmp_path / "events.h5", data / "injections.h5", memory_gb=1)
    value, stored = streamed(ROW), pickle.dumps(streamed)
    assert pickle.loads(stored)(ROW) == value
    (tmp_path / "other.h5").write_bytes((data / "events.h5").read_bytes())
    (tmp_path / "other.h5").replace(tmp_path / "events.h5")
    with pytest.raises(UserError, match="has changed"):
        pickle.loads(stored)


@pytest.mark.slow
def test_a_process_pool_takes_the_likelihood(likelihood):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(likelihood, ROW).result() == pytest.approx(likelihood(ROW))
