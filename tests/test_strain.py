import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_strain import FineData, random_source, reduced_log_likelihood
from scipy.stats import chi2, ks_2samp

from sirenmdc.config.loading import validate
from sirenmdc.config.schema import Config
from sirenmdc.detector import waveform
from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.source import Sources
from sirenmdc.errors import UserError
from sirenmdc.io.events import read_events
from sirenmdc.pipeline.runtime.resources import Needs
from sirenmdc.pipeline.steps.catalog import make_catalog
from sirenmdc.pipeline.steps.sample import sample_shard
from sirenmdc.simulate.strain import reduction, sampler, signal
from sirenmdc.simulate.strain.kernel import CpuKernel
from sirenmdc.simulate.strain.kernel_jax import JaxKernel
from sirenmdc.simulate.strain.mixture import Mixture
from sirenmdc.simulate.strain.moves import ROW, Moves, Straightener
from sirenmdc.simulate.strain.posterior import Posterior
from sirenmdc.simulate.strain.reduction import reduce_source, true_ratios
from sirenmdc.simulate.strain.sites import Sites, sky_axes

ET = Sites.of(NETWORKS["et-2l"])


def test_strain_has_its_own_default_samples_and_plant(tmp_path):
    assert Config(pe={"model": "strain"}).pe.samples == 500
    assert Config(pe={"model": "strain", "samples": 800}).pe.samples == 800
    assert Config().pe.samples == 5000
    with pytest.raises(UserError, match=r"set pe\.model: strain"):
        validate({"audit": {"plant": "sky-mode"}}, tmp_path)


def test_only_strain_is_sampled_in_shards(tmp_path):
    assert Needs(Config(), tmp_path).sample_shards(60) == 0
    needs = Needs(Config(pe={"model": "strain"}), tmp_path)
    assert 1 < needs.sample_shards(60) < needs.sample_shards(75) < needs.sample_shards(20)


@given(st.floats(0.01, 3.13), st.floats(0, 6.28), st.floats(0, 3.14), st.floats(0, 1))
def test_the_sealed_sites_respond_as_the_network_does(theta, phi, psi, time):
    network = NETWORKS["et-2l-ce"]
    direction, west, north = sky_axes(np.array(theta), np.array(phi))
    helicity = (west - 1j * north) * np.exp(1j * psi)
    tensor, position = (
        part[:, 0] for part in Sites.of(network).turned(np.array([time]), np.eye(3))
    )
    f_plus, f_cross, delay = np.transpose([one.response(theta, phi, psi, time) for one in network])
    assert tensor @ helicity @ helicity == pytest.approx(f_plus - 1j * f_cross, abs=1e-12)
    assert -position @ direction == pytest.approx(delay, abs=1e-12)


def test_a_mixture_draws_from_the_density_that_it_states():
    """Importance weights from it give a Gaussian's moments, to five standard errors or so."""
    rng = np.random.default_rng(0)
    mixture = Mixture(np.float32(rng.uniform(-3, 3, (2, 2000)) * [[1], [10]]), rng, None)
    points = mixture.draw(100_000, rng)
    white = (points - [[0.5], [0]]) / [[0.5], [4]]
    weight = np.exp(-np.sum(white**2, axis=0) / 2 - mixture.log_density(points))
    assert np.average(white, 1, weight) == pytest.approx([0, 0], abs=0.05)
    assert np.average(white**2, 1, weight) == pytest.approx([1, 1], abs=0.06)


@given(st.integers(0, 1000))
def test_straightening_is_undone(seed):
    points = np.random.default_rng(seed).normal(size=(11, 200)).astype(np.float32)
    points[ROW.log_chirp_mass] += points[ROW.delta] ** 2
    straightener = Straightener(points)
    assert straightener.restore(straightener.straighten(points)) == pytest.approx(points, abs=1e-4)


def event(network, chirp_mass, snr, seed, heard=slice(None)):
    rng, sites = np.random.default_rng(seed), Sites.of(NETWORKS[network]).take(heard)
    source = random_source(chirp_mass, snr, sites, rng)
    return source, reduce_source(source, sites, rng), rng


@pytest.fixture(scope="module")
def tempered():
    _, reduced, rng = event("et-2l", 40, 70, 0)
    with np.errstate(all="ignore"):
        run = sampler.Run(Posterior(reduced, 70, CpuKernel), 2048, rng)
        run.temper()
    return run


@pytest.mark.slow
def test_the_polar_modes_are_the_engines():
    frequency, row = np.geomspace(2, 500, waveform.N_FREQUENCIES), [50, 20, 0.6, -0.4]
    expected = waveform.modes(*(np.tile(x, (waveform.BATCH, 1)) for x in (frequency, row)))[0]
    modulus, argument = signal.every_mode(frequency, np.array([row]))
    assert modulus * np.exp(1j * argument) == pytest.approx(np.asarray(expected), rel=1e-8, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "chirp_mass", "snr", "heard"),
    [
        ("et-2l-ce", 15, 300, slice(None)),
        ("et-triangle", 200, 30, slice(None)),
        ("et-2l", 50, 60, slice(1)),
    ],
)
def test_the_likelihood_follows_a_plain_sum(network, chirp_mass, snr, heard):
    source, reduced, rng = event(network, chirp_mass, snr, 1, heard)
    fine = FineData(reduced.basis, source, NETWORKS[network][heard], rng)
    samples = sampler.sample(Posterior(fine.reduced, snr, CpuKernel), 500, rng).samples
    plain = fine.log_likelihood(few := samples.take(slice(10)))
    assert np.std(plain - reduced_log_likelihood(fine.reduced, few)) < 0.1
    # The samples fit the data as well as the truth does, and the twin's other noise does not agree.
    assert plain.mean() == pytest.approx(fine.log_likelihood(source)[0], abs=10)
    assert np.std(plain - reduced_log_likelihood(reduced, few)) > 0.5


@pytest.mark.slow
def test_both_kernels_follow_the_real_waveform(tempered):
    posterior, points = tempered.posterior, tempered.points[:, :100]
    cpu, by_jax = (
        posterior.densities(k, points) for k in (tempered.kernel, JaxKernel(*tempered.kernel))
    )
    assert np.array(by_jax) == pytest.approx(np.array(cpu), abs=0.02)
    assert np.std(posterior.exact(points)[1] - cpu.prior - cpu.likelihood) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("has_jacobian", [True, False])
def test_the_move_along_the_ridge_keeps_a_uniform_density(tempered, has_jacobian):
    rng, rows = np.random.default_rng(0), [ROW.cos_zenith, ROW.azimuth, ROW.cos_iota, ROW.twist]
    start = np.float32(rng.uniform(-1, 1, (11, 20_000)))
    start[[ROW.azimuth, ROW.twist]] *= np.pi
    moves, points = Moves(tempered.posterior, rng, is_rough=True), start
    moves.tune(start)
    for _ in range(5):
        with np.errstate(all="ignore"):
            proposed, log_ratio = moves._along_ridge(points)
        accepted = has_jacobian * log_ratio > -rng.exponential(size=len(log_ratio))
        points = np.where(accepted & (abs(proposed[ROW.cos_zenith]) < 1), proposed, points)
    p_values = [ks_2samp(points[row], start[row]).pvalue for row in rows]
    assert (min(p_values) > 1e-3) == has_jacobian


@pytest.mark.slow
def test_a_run_that_does_not_mix_is_made_again(tempered, monkeypatch):
    move = sampler.Run._move
    monkeypatch.setattr(
        sampler.Run,
        "_move",
        lambda run, powers, count: move(
            run, powers, count if run.size > 2048 or powers[2] < 0.2 else 0
        ),
    )
    result = sampler.sample(tempered.posterior, 500, np.random.default_rng(0))
    assert result.attempts == 2
    assert len(np.unique(result.samples.luminosity_distance)) == 500


@pytest.mark.slow
def test_the_noise_is_white_in_the_reduced_data():
    """False alarms: 1 in 1,000. The jitter takes a little noise from a few of the numbers."""
    misfit = []
    for seed in range(10):
        source, (basis, data), _ = event("et-2l", 12, 100, seed)
        misfit.append(abs(basis.whiten(true_ratios(basis, source))[0] - data) ** 2)
    assert 5e-4 < chi2.cdf(np.sum(misfit), 2 * np.size(misfit)) < 1 - 5e-4


@pytest.mark.slow
@pytest.mark.parametrize("leaks", [False, True])
def test_the_reference_is_no_nearer_the_truth_than_to_a_sample(leaks, monkeypatch):
    """If it tells no more than the posterior, the truth ranks uniformly in its distance from it.

    That is tested in the chirp mass and in the delay between the sites, which is all that a
    reference has of the sky. The twin's reference has no noise. False alarms: 2 in 1,000.
    """
    search = reduction._search
    if leaks:
        monkeypatch.setattr(
            reduction, "_search", lambda source, sites, noise: search(source, sites, 0 * noise)
        )
    ranks = []
    for seed in range(14):
        source, reduced, rng = event("et-2l", 30, 60, seed)
        samples = sampler.sample(Posterior(reduced, 60 + rng.normal(), CpuKernel), 100, rng).samples
        both, reference = Sources(*np.hstack([source, samples])), reduced.basis.reference
        baseline = np.diff(ET.turned(source.tcoal, np.eye(3))[1][:, 0], axis=0)[0]
        delay = -sky_axes(both.theta, both.phi)[0] @ baseline
        gaps = abs(
            np.array([np.log(both.chirp_mass) - reference[0], delay - np.diff(reference.arrival)])
        )
        ranks.append((np.sum(gaps[:, 1:] < gaps[:, :1], axis=1) + 0.5) / gaps.shape[1])
    assert (chi2.sf(-2 * np.log(ranks).sum(), 2 * np.size(ranks)) < 2e-3) == leaks


@pytest.mark.slow
def test_a_catalogue_reuses_the_shards_samples_at_every_cut(organiser, tmp_path, monkeypatch):
    settings = {"observing_time_yr": 1e-4, "snr_cuts": [20, 30], "duty_cycle": 1.0}
    made = organiser(blind=False, pe={"model": "strain", "samples": 50}, **settings)
    made.run()
    for cut, shard in (20, 0), (20, 1), (30, 0):
        sample_shard(made.config, made.layout, cut, shard, 1 + (cut == 20))
    stored = sorted(made.layout.root.glob("event-samples/*/*.npz"))
    whole = stored[0].read_bytes()
    stored[0].write_bytes(whole[:1000])

    calls, sample = [], sampler.sample
    monkeypatch.setattr(sampler, "sample", lambda *given: calls.append(0) or sample(*given))
    for cut in 20, 30:
        make_catalog(made.layout.public, cut, tmp_path / f"{cut}.h5", made.layout.root)
    assert len(calls) == 1
    with h5py.File(tmp_path / "20.h5") as low, h5py.File(tmp_path / "30.h5") as high:
        assert len(low["snr"]) == len(stored) > len(high["snr"])
        for name in Sources._fields:
            assert np.array_equal(low[name][:][np.repeat(low["snr"][:] > 30, 50)], high[name])
    assert len(read_events(tmp_path / "20.h5").offsets) == len(stored) + 1
