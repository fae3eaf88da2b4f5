"""Whole fits of the reference catalogue, against brute force."""

import json
import os
from itertools import count

import numpy as np
import pytest

from sirenmdc.config import fits
from sirenmdc.inference import run as running
from sirenmdc.inference import search
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics import assessment
from sirenmdc.inference.diagnostics.monte_carlo_error import Probe
from sirenmdc.inference.diagnostics.predictive import predictive_check
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.target import FitError, Target
from sirenmdc.io.catalogs import Draws, Events
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES
from sirenmdc.models.population import Population


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def default_fit(reference, narrow):
    return fit(MonteCarlo.of(*reference), narrow.settings(), Run.start(0))


def test_the_default_fit_gives_the_full_estimators_posterior(default_fit, narrow):
    narrow.check(*default_fit[:2])
    assert default_fit.diagnostics["reweighting_efficiency"] > 0.9


@pytest.mark.parametrize(
    "options", [{"sampler": "emcee"}, {"sampler": "pocomc"}, {"compress": False}]
)
def test_so_does_every_other_way_to_sample(reference, narrow, options):
    if options.get("sampler") == "pocomc":
        pytest.importorskip("pocomc")
    full = MonteCarlo.of(*reference)
    points, diagnostics, compressed = fit(full, narrow.settings(**options), Run.start(0))
    narrow.check(points, diagnostics)
    assert (compressed is full) == ("compress" in options)
    if options.get("sampler") == "pocomc":
        assert diagnostics["log_evidence"] == pytest.approx(narrow.log_evidence, abs=0.2)


@pytest.mark.parametrize("errors", [0.5, 2])
def test_so_does_a_proposal_that_is_off(reference, narrow, monkeypatch, errors):
    """Half an error is corrected by reweighting. Two call for a finer compression."""
    compress, alpha = search.compress, NAMES.index("alpha")

    def tilted(full, events, around, fineness, rng):
        likelihood = compress(full, events, around, fineness, rng)
        honest = likelihood._estimate

        def estimate(points, tables):
            result = honest(points, tables)
            tilt = errors * (fineness < 4) * points[:, alpha] / narrow.deviation[alpha]
            return result._replace(log_likelihood=result.log_likelihood + tilt)

        likelihood._estimate = estimate
        return likelihood

    monkeypatch.setattr(search, "compress", tilted)
    points, diagnostics, _ = fit(MonteCarlo.of(*reference), narrow.settings(), Run.start(1))
    narrow.check(points, diagnostics)
    assert (diagnostics["reweighting_efficiency"] < 0.9) == (errors < 1)


def test_the_event_guard_is_a_veto_only_on_request(reference, narrow, default_fit, monkeypatch):
    unguarded = default_fit.diagnostics["min_n_eff_event"]
    monkeypatch.setattr(MonteCarlo, "min_samples_per_event", limit := np.quantile(unguarded, 0.3))
    settings = narrow.settings(event_guard=True, effective_samples=200)
    diagnostics = fit(MonteCarlo.of(*reference), settings, Run.start(0)).diagnostics
    assert diagnostics["min_n_eff_event"].min() > limit
    assert diagnostics["event_guard_pass_fraction"] == pytest.approx(0.7, abs=0.1)
    assert diagnostics["event_guard_bounds_posterior"]


def test_too_few_injections_fail_the_fit(reference, narrow):
    events, injections = reference
    few = injections._replace(
        found=Draws(*(column[::10] for column in injections.found)),
        total_generated=injections.total_generated / 10,
    )
    with pytest.raises(FitError, match=r"raise injections\.count"):
        fit(MonteCarlo.of(events, few), narrow.settings(), Run.start(0))


@pytest.mark.parametrize("method", ["mc", "latent"])
def test_an_impossible_event_is_named(reference, narrow, method):
    events, injections = reference
    samples = Draws(*np.array(events.samples))
    samples.mass_2_det[events.offsets[17] : events.offsets[18]] = 1.4
    likelihood = MonteCarlo.of(events._replace(samples=samples), injections)
    with pytest.raises(FitError, match="event 17 is impossible"):
        fit(likelihood, narrow.settings(method), Run.start(0))


@pytest.mark.parametrize("way", ["smc", "emcee", "pocomc", "nuts"])
def test_a_killed_fit_resumes_where_it_was(reference, narrow, tmp_path, monkeypatch, way):
    """It is killed in the particles' stage, in the chains, and near the end."""
    if way == "pocomc":
        pytest.importorskip("pocomc")
    method, options = ("latent", {}) if way == "nuts" else ("mc", {"sampler": way})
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
    chains = [i for i, name in enumerate(saves) if f"-{way}" in name]
    saves.clear()
    for fatal in [3, chains[-3], total - 1][way == "nuts" : 2 if way == "nuts" else 3]:
        with pytest.raises(Killed):
            attempt(tmp_path, fatal)
    resumed = attempt(tmp_path)
    if way == "pocomc":  # It draws from NumPy's and PyTorch's global streams.
        assert len(saves) < 1.3 * total
    else:
        assert len(saves) - saves.count("lost") == total
        assert np.array_equal(resumed.points, whole.points)


def test_the_command_resumes_past_a_damaged_checkpoint_and_counts_its_calls(
    cli, data, narrow, tmp_path, monkeypatch
):
    settings = {"priors": narrow.priors, "fit": {"effective_samples": 100}}
    variants = {"bao": {"priors": {"Om0": {"mean": 0.3, "sigma": 0.005}, "R0": 12}}}
    (tmp_path / "config.yaml").write_text(json.dumps(settings | {"variants": variants}))
    options = [f"--{kind}={data / kind}.h5" for kind in ("events", "injections")]
    options += ["--config", tmp_path / "config.yaml", "--out", out := tmp_path / "out.h5"]
    assert cli("fit", *options, "--variant", "boa").is_refusal("no variant 'boa'", "bao")
    evaluate, sizes, calls = Target.evaluate, [], count()

    def counted(self, position):
        if any(tmp_path.glob(".*/*/*check.h5")) and next(calls) == 20:
            raise Killed
        sizes.append(len(position))
        return evaluate(self, position)

    monkeypatch.setattr(Target, "evaluate", counted)
    monkeypatch.setattr(running, "SAVE_EVERY_S", 0)
    with pytest.raises(Killed):
        cli("fit", *options, "--variant", "bao")
    os.truncate(min(tmp_path.glob(".out.h5.checkpoints/*/*check.h5")), 100)
    assert cli("fit", *options, "--variant", "bao").status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "out.h5"}

    posterior = Posterior.read(out)
    lost = sum(sizes) - posterior.diagnostics["likelihood_calls"]
    assert 0 <= lost <= 200 * 8
    assert posterior.attributes["variant"] == "bao"
    assert set(posterior.samples["R0"]) == {12}
    assert posterior.samples["Om0"].std() == pytest.approx(0.005, rel=0.25)
    # The events' terms add up to ln L.
    rows, terms = posterior.events["sample"], posterior.events["log_likelihood"]
    points = np.column_stack([posterior.samples[name][rows] for name in NAMES])
    assert terms.shape == (assessment.N_DRAWS, 60)
    np.savetxt(tmp_path / "p.csv", points, header=" ".join(NAMES))
    cli("loglike", *options[:2], "--points", tmp_path / "p.csv", "--out", tmp_path / "l.csv")
    whole = np.genfromtxt(tmp_path / "l.csv", delimiter=",", names=True)["log_likelihood"]
    np.testing.assert_allclose(terms.sum(axis=1), whole, atol=1e-2)


def test_a_missing_extra_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(fits, "find_spec", lambda _: None)
    options = "--events", "e", "--injections", "i", "--out", tmp_path / "out", "--sampler", "pocomc"
    assert cli("fit", *options).is_refusal("sirenmdc[pocomc]")


def test_the_estimated_shifts_are_those_of_the_bootstrap(reference, narrow, default_fit):
    """To 45%. The two probe the posterior at different draws, which is most of their scatter."""
    (events, injections), rng = reference, np.random.default_rng(0)
    prior, points = Prior(narrow.settings().priors), default_fit.points
    estimate = assessment.monte_carlo_shifts(MonteCarlo.of(*reference), prior, points, Run.start(0))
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
