"""Whole fits of the reference catalogue, against brute force."""

import json
import os
import re
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from sirenmdc.api import Likelihood, Model, PowerLawPeak, namespace, parameter
from sirenmdc.config import fits
from sirenmdc.config.schema import Config
from sirenmdc.inference import checkpoints as running
from sirenmdc.inference import correction, pilot, summed
from sirenmdc.inference import fit as fitting
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics.event_summaries import N_DRAWS
from sirenmdc.inference.diagnostics.monte_carlo_error import Probe, monte_carlo_shifts
from sirenmdc.inference.diagnostics.predictive import predictive_check
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.target import FitError, Target
from sirenmdc.io.catalogs import Draws, Events, Injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def default_fit(reference, narrow):
    return fit(MonteCarlo.of(*reference), narrow.settings(), Run.start(0))


@pytest.fixture
def as_if_large(monkeypatch):
    """The reference catalogue takes the way of a large one: gradients, and a correction."""
    monkeypatch.setattr(pilot, "_MANY_EVENTS", 0)
    monkeypatch.setattr(summed, "_CHEAP_TO_REWEIGHT", 0)


def test_the_default_fit_gives_the_full_estimators_posterior_and_evidence(default_fit, narrow):
    narrow.check(default_fit)
    diagnostics = default_fit.outcome.diagnostics
    assert diagnostics["reweighting_efficiency"] > 0.9
    assert diagnostics["log_evidence"] == pytest.approx(narrow.log_evidence, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"sampler": "emcee"}, {"sampler": "pocomc"}, {"sampler": "hmc"}, {"compress": False}],
)
def test_so_does_every_other_way_to_sample(reference, narrow, options):
    if options.get("sampler") == "pocomc":
        pytest.importorskip("pocomc")
    full = MonteCarlo.of(*reference)
    result = fit(full, narrow.settings(**options), Run.start(0))
    narrow.check(result)
    _, diagnostics, sampler, _ = result.outcome
    assert sampler == options.get("sampler", "smc")
    assert (diagnostics["compressed_nodes"] == full.size) == ("compress" in options)
    assert diagnostics["log_evidence"] == pytest.approx(narrow.log_evidence, abs=0.2)


def distort(monkeypatch, narrow, distortion):
    """Add a function of alpha, in its errors, to the first two compressions' ln L."""
    compress, alpha = fitting.compress, NAMES.index("alpha")

    def distorted(full, around, fineness, rng, sharp):
        likelihood = compress(full, around, fineness, rng)
        honest = likelihood._pass

        def one_pass(points, count_slope=None):
            sums = honest(points, count_slope)
            offset = (points[:, alpha] - narrow.mean[alpha]) / narrow.deviation[alpha]
            if count_slope:
                slope = (distortion(offset + 1e-4) - distortion(offset)) / 1e-4
                sums.gradient[:, alpha] += slope / narrow.deviation[alpha]
            sums.estimate.log_likelihood[:] += distortion(offset)
            return sums

        likelihood._pass = one_pass if fineness < 4 else honest
        return likelihood

    monkeypatch.setattr(fitting, "compress", distorted)


@pytest.mark.slow
@pytest.mark.parametrize("errors", [0.5, 2])
def test_so_does_a_proposal_that_is_off(reference, narrow, monkeypatch, errors):
    """Half an error is corrected by reweighting. Two call for a finer compression."""
    distort(monkeypatch, narrow, lambda x: errors * x)
    result = fit(MonteCarlo.of(*reference), narrow.settings(), Run.start(1))
    narrow.check(result)
    assert (result.outcome.diagnostics["reweighting_efficiency"] < 0.9) == (errors < 1)


@pytest.mark.slow
@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("is_linear", [True, False])
def test_a_correction_is_used_only_if_it_passes_its_check(
    reference, narrow, monkeypatch, is_linear
):
    """A plane takes out a tilt of an error, but not a bend, for which every draw is reweighted."""
    distort(monkeypatch, narrow, lambda x: x if is_linear else 0.25 * np.minimum(x**2, 9))
    full, run = MonteCarlo.of(*reference), Run.start(1)
    narrow.check(result := fit(full, narrow.settings(), run))
    points, diagnostics, sampler, event_terms = result.outcome
    assert sampler == "hmc"
    assert (diagnostics["correction_rms"] <= correction.MAX_RMS) == is_linear
    assert (diagnostics["reweighting_efficiency"] > 0.99) == is_linear
    assert diagnostics["log_evidence"] == pytest.approx(narrow.log_evidence, abs=0.2)

    # What the report and the guards take from the corrected sums is what the full ones give.
    exact = full.evaluate(result.prior.points(position := result.prior.positions(points[::20])))
    terms, expected = event_terms(position)
    assert np.std(terms - exact.event_terms) < 0.01
    assert expected == pytest.approx(exact.estimate.n_expected, rel=0.005)
    assert diagnostics["n_eff_injections"][::20] == pytest.approx(
        exact.estimate.n_eff_injections, 0.05
    )
    assert diagnostics["min_n_eff_event"][::20] == pytest.approx(
        exact.estimate.min_n_eff_event, 0.02
    )


class Folded(PowerLawPeak):
    """Two values of `fold` give each slope. The negative one has a third of the other's range."""

    fold: float = parameter((-1.0, 1.0))

    def mixture(self, mass):
        xp = namespace(*self)
        steepening = xp.minimum(16 * xp.maximum(self.fold, -3 * self.fold) - 8, 8)
        return PowerLawPeak.mixture(replace(self, alpha=self.alpha + steepening), mass)


@pytest.mark.slow
@pytest.mark.parametrize("is_large", [False, True])
def test_a_second_mode_is_found_and_given_its_weight(reference, narrow, request, is_large):
    if is_large:
        request.getfixturevalue("as_if_large")
    likelihood = Likelihood(*reference, "mc", Model(mass=Folded))
    fold = likelihood.fit(narrow.priors | {"alpha": 3.4}, effective_samples=500).samples["fold"]
    assert np.mean(fold < 0) == pytest.approx(0.25, abs=0.07)
    assert not np.any(abs(fold) < 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("n_events", [3, 30])
def test_a_handful_of_events_converge_under_the_default_priors(reference, n_events):
    events = reference[0].part(0, n_events)._replace(observing_time_yr=n_events / 1e4)
    # The reference campaign is too small for the guard under such wide priors. Four stand for more.
    found = Draws(*np.tile(reference[1].found, 4))
    injections = Injections(found, 4 * reference[1].total_generated)
    settings = Config(fit={"effective_samples": 300}).of_fit("mc")
    diagnostics = fit(MonteCarlo.of(events, injections), settings, Run.start(0)).outcome.diagnostics
    assert diagnostics["r_hat"] < 1.01
    assert diagnostics["effective_samples"].min() >= 300
    assert diagnostics["log_evidence_error"] < 0.1


@pytest.mark.slow
def test_the_event_guard_is_a_veto_only_on_request(reference, narrow, default_fit, monkeypatch):
    unguarded = default_fit.outcome.diagnostics["min_n_eff_event"]
    monkeypatch.setattr(MonteCarlo, "min_samples_per_event", limit := np.quantile(unguarded, 0.3))
    settings = narrow.settings(event_guard=True, effective_samples=200)
    diagnostics = fit(MonteCarlo.of(*reference), settings, Run.start(0)).outcome.diagnostics
    assert diagnostics["min_n_eff_event"].min() > limit
    assert diagnostics["event_guard_pass_fraction"] == pytest.approx(0.7, abs=0.1)
    assert diagnostics["event_guard_bounds_posterior"]


def with_share_of_the_injections(reference, share):
    events, injections = reference
    kept = np.random.default_rng(0).random(len(injections.found.log_density)) < share
    found = Draws(*(column[kept] for column in injections.found))
    return MonteCarlo.of(
        events, injections._replace(found=found, total_generated=share * injections.total_generated)
    )


@pytest.mark.slow
@pytest.mark.parametrize("failing", [0.15, 1])
def test_a_posterior_that_the_injection_guard_bounds_has_failed(
    reference, narrow, default_fit, failing
):
    """And the campaign that it asks for is enough."""
    effective = default_fit.outcome.diagnostics["n_eff_injections"]
    share = 300 / np.quantile(effective, failing) / (1 + (failing == 1))
    with pytest.raises(FitError, match=r"raise injections\.count from .* to about") as failure:
        fit(with_share_of_the_injections(reference, share), narrow.settings(), Run.start(0))
    factor = float(re.search(r"\((\S+) times as many", str(failure.value))[1])
    assert 300 < share * factor * np.quantile(effective, 0.01) < 4 * 300


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mc", "latent"])
def test_an_impossible_event_is_named(reference, narrow, method):
    events, injections = reference
    samples = Draws(*np.array(events.samples))
    samples.mass_2_det[events.offsets[17] : events.offsets[18]] = 1.4
    likelihood = MonteCarlo.of(events._replace(samples=samples), injections)
    with pytest.raises(FitError, match="event 17 is impossible"):
        fit(likelihood, narrow.settings(method), Run.start(0))


@pytest.mark.slow
def test_an_outlier_that_costs_more_than_the_floor_is_fitted(reference, narrow, monkeypatch):
    """It needs m_high 7.5 deviations above its prior's mean, which costs 28 in ln L."""
    events, injections = reference
    samples, rows = Draws(*np.array(events.samples)), slice(*events.offsets[17:19])
    z = Population.at(PAPER_LIKE).cosmology.redshift(samples.luminosity_distance[rows])
    samples.mass_1_det[rows] = 153.75 * (1 + z)
    likelihood = MonteCarlo.of(events._replace(samples=samples), injections)
    priors = narrow.priors | {"H0": 64.8, "gamma": 2.7, "m_high": {"mean": 150, "sigma": 0.5}}
    settings = Config(priors=priors, fit={"effective_samples": 100}).of_fit("mc")
    m_high = fit(likelihood, settings, Run.start(0)).outcome.points[:, NAMES.index("m_high")]
    assert np.median(m_high) == pytest.approx(153.75, abs=0.3)

    monkeypatch.setattr(fitting, "_MOST_OUTLIERS", 0)
    with pytest.raises(FitError, match="event 17 is impossible"):
        fit(likelihood, settings, Run.start(0))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["smc", "hmc", "emcee", "pocomc", "gibbs", "nuts"])
def test_a_killed_fit_resumes_where_it_was(reference, narrow, tmp_path, monkeypatch, request, way):
    """It is killed in the particles' stage, in the chains, and near the end."""
    if way == "pocomc":
        pytest.importorskip("pocomc")
    is_latent = way in ("gibbs", "nuts")
    method, options = ("latent", {"latent_sampler": way}) if is_latent else ("mc", {"sampler": way})
    if way == "hmc":
        request.getfixturevalue("as_if_large")
    settings = narrow.settings(method, effective_samples=100, **options)
    save, saves = Run.save, []
    monkeypatch.setattr(running, "SAVE_EVERY_S", 0)

    def attempt(folder, fatal=None):
        def dying(self, *arguments):
            if len(saves) == fatal:
                saves.append("lost")
                raise Killed
            saves.append(self.name)
            return save(self, *arguments)

        monkeypatch.setattr(Run, "save", dying)
        return fit(MonteCarlo.of(*reference), settings, Run.start(0, folder))

    whole, total = attempt(None), len(saves)
    name = {"gibbs": "smc", "pocomc": "0-particles"}.get(way, way)
    chains = [i for i, saved in enumerate(saves) if saved.endswith(f"-{name}")]
    saves.clear()
    for fatal in [3, chains[-3], total - 1][is_latent : 2 if is_latent else 3]:
        with pytest.raises(Killed):
            attempt(tmp_path, fatal)
    resumed = attempt(tmp_path)
    if way == "pocomc":  # It draws from NumPy's and PyTorch's global streams.
        assert len(saves) < 1.3 * total
    else:
        assert len(saves) - saves.count("lost") == total
        assert np.array_equal(resumed.outcome.points, whole.outcome.points)


@pytest.mark.slow
def test_the_command_resumes_past_a_damaged_checkpoint_and_counts_its_calls(
    cli, data, narrow, tmp_path, monkeypatch
):
    settings = {"priors": narrow.priors, "fit": {"effective_samples": 100}}
    variants = {"bao": {"priors": {"Om0": {"mean": 0.3, "sigma": 0.005}, "R0": 20}}}
    (tmp_path / "config.yaml").write_text(json.dumps(settings | {"variants": variants}))
    options = [f"--{kind}={data / kind}.h5" for kind in ("events", "injections")]
    options += ["--config", tmp_path / "config.yaml", "--out", out := tmp_path / "out.h5"]
    assert cli("fit", *options, "--variant", "boa").is_refusal("no variant 'boa'", "bao")
    evaluate, calls = Target.log_likelihood, count()

    def counted(self, position):
        if any(tmp_path.glob(".*/*/*trial.h5")) and next(calls) == 70:
            raise Killed
        return evaluate(self, position)

    monkeypatch.setattr(Target, "log_likelihood", counted)
    monkeypatch.setattr(running, "SAVE_EVERY_S", 0)
    with pytest.raises(Killed):
        cli("fit", *options, "--variant", "bao")
    assert not out.exists()
    unfinished = Posterior.read(tmp_path / "out.partial.h5")
    assert not unfinished.converged
    assert unfinished.samples["alpha"].mean() == pytest.approx(narrow.mean[2], abs=0.3)

    os.truncate(min(tmp_path.glob(".out.h5.checkpoints/*/*trial.h5")), 100)
    assert cli("fit", *options, "--variant", "bao").status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "out.h5"}
    posterior = Posterior.read(out)
    assert cli("fit", *options[:-1], tmp_path / "whole.h5", "--variant", "bao").status == 0
    whole = Posterior.read(tmp_path / "whole.h5")
    assert np.array_equal(posterior.samples["H0"], whole.samples["H0"])
    redone = posterior.diagnostics["likelihood_calls"] - whole.diagnostics["likelihood_calls"]
    assert 0 <= redone <= 200
    assert posterior.attributes["variant"] == "bao"
    assert set(posterior.samples["R0"]) == {20}
    assert posterior.samples["Om0"].std() == pytest.approx(0.005, rel=0.25)
    # The events' terms add up to ln L.
    rows, terms = posterior.events["sample"], posterior.events["log_likelihood"]
    points = np.column_stack([posterior.samples[name][rows] for name in NAMES])
    assert terms.shape == (N_DRAWS, 60)
    np.savetxt(tmp_path / "p.csv", points, header=" ".join(NAMES))
    cli("loglike", *options[:2], "--points", tmp_path / "p.csv", "--out", tmp_path / "l.csv")
    whole = np.genfromtxt(tmp_path / "l.csv", delimiter=",", names=True)["log_likelihood"]
    np.testing.assert_allclose(terms.sum(axis=1), whole, atol=1e-2)


def test_a_fit_that_fails_leaves_its_draws_and_no_result(cli, data, narrow, tmp_path, monkeypatch):
    monkeypatch.setattr("sirenmdc.inference.samplers.adaptive.Adaptive.max_steps", -(10**6))
    settings = {"priors": narrow.priors, "fit": {"effective_samples": 10**4}}
    (tmp_path / "config.yaml").write_text(json.dumps(settings))
    options = [f"--{kind}={data / kind}.h5" for kind in ("events", "injections")]
    outcome = cli(
        "fit", *options, "--config", tmp_path / "config.yaml", "--out", tmp_path / "out.h5"
    )
    assert outcome.status == 2
    assert "out.partial.h5" in outcome.err
    assert not (tmp_path / "out.h5").exists()
    unfinished = Posterior.read(tmp_path / "out.partial.h5")
    assert "did not converge" in unfinished.attributes["failure"]
    assert unfinished.samples["R0"].mean() == pytest.approx(narrow.mean[-1], rel=0.1)


def test_a_missing_extra_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(fits, "find_spec", lambda _: None)
    options = "--events", "e", "--injections", "i", "--out", tmp_path / "out", "--sampler", "pocomc"
    assert cli("fit", *options).is_refusal("sirenmdc[pocomc]")


@pytest.mark.slow
def test_the_estimated_shifts_are_those_of_the_bootstrap(reference, narrow, default_fit):
    """To 45%. The two probe the posterior at different draws, which is most of their scatter."""
    (events, injections), rng = reference, np.random.default_rng(0)
    (points, *_), prior, compressed, _ = default_fit
    estimate = monte_carlo_shifts(compressed, prior, points, rng)
    probe = Probe.of(prior.coordinates(points), np.arange(len(points)), rng)
    shifts = []
    for _ in range(300):
        rows = np.repeat(events.offsets[:-1], 500) + rng.integers(500, size=30_000)
        kept = np.repeat(np.arange(20_000), rng.poisson(1, 20_000))
        other = MonteCarlo.of(
            events._replace(samples=Draws(*np.array(events.samples)[:, rows])),
            injections._replace(found=Draws(*np.array(injections.found)[:, kept])),
        )(points[probe.rows])
        terms = [other.log_likelihood + other.n_expected, -other.n_expected]
        shifts.append(terms @ probe.response.T)
    for name, measured in zip(("samples", "injections"), np.std(shifts, axis=0), strict=True):
        ratio = estimate[f"shift_from_{name}"][narrow.free] / measured
        assert ratio == pytest.approx(1, abs=0.45)


def test_the_probes_fix_the_shifts_of_a_hundred_parameters():
    """An error that is a plane moves the posterior by its covariance times that plane's slope."""
    rng = np.random.default_rng(0)
    draws, slope = rng.normal(size=(3000, 100)) @ rng.normal(size=(100, 100)), rng.normal(size=100)
    probe = Probe.of(draws, np.arange(3000), rng)
    expected = np.cov(draws.T) @ slope / draws.std(axis=0)
    assert probe.response @ (draws[probe.rows] @ slope) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("alpha", [3.4, 2.0])
def test_the_predictive_check_fails_a_wrong_model_only(reference, narrow, alpha):
    """400 exactly measured events from the injections. False alarms: 3 in 100."""
    injections, rng = reference[1], np.random.default_rng(0)
    point = dict(zip(NAMES, narrow.fixed, strict=True)) | {"H0": 65, "gamma": 2.7, "alpha": 3.4}
    found = np.array(injections.found, float)
    weight = Population.at(point).rate(*found[:3]) / np.exp(found[3])
    samples = Draws(*found[:, rng.choice(len(weight), 400, p=weight / weight.sum())])
    likelihood = MonteCarlo.of(Events(samples, np.arange(401), 1, 60), injections)
    points = np.tile(list((point | {"alpha": alpha}).values()), (200, 1))
    p_value = predictive_check(likelihood, points, rng)["p_value"]
    assert (p_value.min() > 0.01) == (alpha == 3.4)
