"""`latent` against brute force, and the parts of its Gibbs sampler against what they stand for."""

import numpy as np
import pytest

from sirenmdc.config.schema import Config
from sirenmdc.inference import fit as fitting
from sirenmdc.inference import pilot
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.latent import catalogue, gibbs
from sirenmdc.inference.latent.candidates import Candidates, Source, past_the_samples
from sirenmdc.inference.latent.counts import AllInjections, CompressedInjections, CorrectedCount
from sirenmdc.inference.latent.mixtures import Frames, fit_mixtures
from sirenmdc.inference.likelihood.compression import compress, shifts_of, tables_of
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.inference.likelihood.tables import Grid
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.target import FitError, Target
from sirenmdc.io.catalogs import Draws, Events
from sirenmdc.models.parameters import NAMES, PAPER_LIKE


def row(point, names=NAMES):
    return np.array([[point[name] for name in names]])


@pytest.mark.slow
def test_mixtures_take_any_prior_any_number_of_samples_and_several_modes():
    """Each event's likelihood is the same: two modes in distance. Their priors are not."""
    rng, parts = np.random.default_rng(0), []
    for count, log_prior in (3000, lambda d: 2 * np.log(d)), (12_000, lambda d: -0.4 * d):
        distance = np.where(rng.random(200_000) < 0.5, 3, 6) * np.exp(rng.normal(0, 0.08, 200_000))
        chance = np.exp(log_prior(distance))
        distance = rng.choice(distance, count, p=chance / chance.sum())
        masses = np.sort(rng.normal(30, 2, (2, count)), axis=0)[::-1]
        parts.append([*masses, distance, log_prior(distance)])
    nodes = Nodes.of_events(Events(Draws(*np.hstack(parts)), np.array([0, 3000, 15_000]), 1, 60))
    nodes = catalogue.along_the_curve(
        nodes, shifts_of(tables_of(row(PAPER_LIKE), Grid(-3, 5, 64, 64)))
    )
    frames, mixtures = fit_mixtures(nodes, np.arange(2), 2)
    assert np.all((mixtures.sizes >= 2) & (mixtures.sizes < 8))
    draws = mixtures.draw(2**14, rng)
    log_1, log_2, log_distance, log_prior = Frames(*(f[..., None] for f in frames)).place(draws)

    def mean(values):
        return np.average(values, axis=1, weights=np.exp(log_prior.min() - log_prior))

    assert mean(log_distance > np.log(4.2)) == pytest.approx(0.5, abs=0.04)
    assert np.all(mean(abs(log_distance - np.log(4.24)) < 0.05) < 0.01)
    assert mean(np.exp(log_1) - np.exp(log_2)) == pytest.approx(4 / np.sqrt(np.pi), rel=0.06)


@pytest.fixture(scope="module")
def drawn_from(reference):
    """The reference catalogue's sums, the source of its candidates, and its mixtures."""
    full = MonteCarlo.of(*reference)
    full = full.on_grid(past_the_samples(full.grid, full.grid))
    shifts = shifts_of(tables_of(row(PAPER_LIKE), full.grid))
    frames, mixtures = catalogue.mixtures_of(full, shifts, 0, Run.start(0))
    return full, Source.of(frames, mixtures, shifts, full.grid, np.random.default_rng(0)), mixtures


def sums_over(nodes, full):
    sums = full.on_the_cpu()
    sums.events = Blocks.whole(nodes)
    return sums


def test_candidates_have_the_moments_of_their_mixtures(drawn_from):
    (full, source, mixtures), rng = drawn_from, np.random.default_rng(0)
    candidates = Candidates(source, np.full(full.n_events, 2**14), 1)
    ours = np.reshape(candidates.nodes(candidates.pick(rng)).coordinates, (3, full.n_events, -1))
    frames = Frames(*(field[..., None] for field in source.frames))
    plain = np.array(frames.place(mixtures.draw(2**14, rng))[:3])
    assert np.all(abs(ours.mean(axis=2) - plain.mean(axis=2)) < 0.03 * plain.std(axis=2))
    assert ours.std(axis=2) == pytest.approx(plain.std(axis=2), rel=0.03)


def test_each_chain_is_summed_over_its_own_candidates(drawn_from):
    (full, source, _), rng = drawn_from, np.random.default_rng(0)
    counts = 2 ** rng.integers(4, 8, full.n_events)
    together, alone = Candidates(source, counts, 4), Candidates(source, counts, 1)
    blocks = together.pick(rng)
    points = row(PAPER_LIKE | {"m_low": 3.0, "m_high": 150.0}) * rng.uniform(0.97, 1, (12, 14))
    found = sums_over(together.nodes(blocks), full).evaluate(points, np.negative)
    for chain in range(4):
        own = sums_over(alone.nodes(blocks[[chain]]), full).evaluate(points[chain::4], np.negative)
        assert found.event_terms[chain::4] == pytest.approx(own.event_terms)
        assert found.gradient[chain::4] == pytest.approx(own.gradient)


@pytest.mark.parametrize("is_sound", [True, False])
def test_redrawn_sets_are_held_in_proportion_to_their_sums(drawn_from, is_sound, monkeypatch):
    """The mean of 1 / sum is then 1 / integral. It is larger if every offer is taken."""
    (full, source, _), rng = drawn_from, np.random.default_rng(0)
    points = row(PAPER_LIKE | {"m_low": 2.0, "m_high": 300.0, "sigma_g": 1.0}).repeat(8, axis=0)
    many, few = (Candidates(source, np.full(full.n_events, n), 8) for n in (4096, 1))
    true = sums_over(many.nodes(many.pick(rng)), full).evaluate(points).event_terms.mean(axis=0)
    if not is_sound:
        adopt = few.adopt
        monkeypatch.setattr(few, "adopt", lambda *given: adopt(*given[:2], given[2] | True))
    sets, state, ratios = gibbs.Sets(few, full, np.zeros(full.n_events), rng), {}, []
    for _ in range(120):
        state = sets.redraw(state, points, rng)
        ratios.append(np.exp(true - sets.likelihood.evaluate(points).event_terms))
    assert (np.median(np.mean(ratios[20:], axis=(0, 1))) == pytest.approx(1, abs=0.02)) == is_sound


@pytest.mark.slow
@pytest.mark.parametrize("way", ["smc", "hmc", "nuts"])
def test_latent_gives_the_brute_force_posterior(reference, narrow, way, monkeypatch):
    if way == "hmc":
        monkeypatch.setattr(pilot, "_MANY_EVENTS", 0)
    settings = narrow.settings("latent", latent_sampler="nuts" if way == "nuts" else "gibbs")
    result = fitting.fit(MonteCarlo.of(*reference), settings, Run.start(0))
    narrow.check(result)
    assert result.outcome.diagnostics["r_hat"] < 1.01
    assert result.outcome.diagnostics["divergent_fraction"] < 0.005
    assert ("step_size" in result.outcome.diagnostics) == (way != "smc")


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_the_score_test_stops_mixtures_that_are_off(reference, narrow, sampler, monkeypatch):
    """They are planted 20% too far away."""

    def displaced(*arguments, **options):
        frames, mixtures = fit_mixtures(*arguments, **options)
        return frames._replace(origin=frames.origin + np.array([[0], [0], [0.2]])), mixtures

    monkeypatch.setattr(catalogue, "fit_mixtures", displaced)
    monkeypatch.setattr(fitting, "_FINENESS", (1,))
    settings = narrow.settings("latent", latent_sampler=sampler)
    with pytest.raises(FitError, match="mixtures would move the fit"):
        fitting.fit(MonteCarlo.of(*reference), settings, Run.start(0))


def attempt_at_a_low_m_high(reference, narrow):
    """Draws of H0, alpha, m_high and gamma, whose m_high is far below its prior's bound."""
    prior = Prior(Config(priors=narrow.priors | {"m_high": [50, 1000]}).of_fit("latent").priors)
    full, run = MonteCarlo.of(*reference), Run.start(0)
    rows = narrow.mean + narrow.deviation / 2 * run.rng().standard_normal((400, len(NAMES)))
    rows[:, NAMES.index("m_high")] = run.rng("m_high").normal(120, 2, len(rows))
    draws = prior.positions(rows)
    compressed = compress(full, prior.points(draws[:16]), 1, run.rng())
    return Attempt(Target(prior, full, run), Target(prior, compressed, run), draws, False, 0)


def test_the_corrected_count_passes_its_check_and_a_tilted_one_fails(reference, narrow):
    exact, rough, draws, *_ = attempt = attempt_at_a_low_m_high(reference, narrow)
    thinned = rough.likelihood.thinned_injections
    count = CorrectedCount(attempt._replace(draws=draws[:200]), thinned, Run.start(0))
    everything = AllInjections(exact, lambda position: np.zeros(len(position)))
    sums, fresh = CompressedInjections(count, everything), draws[-24:]
    (ours, estimate), (true, full) = sums.weigh(fresh), everything.weigh(fresh)
    assert ours == pytest.approx(true, abs=0.05)
    assert estimate.n_eff_injections == pytest.approx(full.n_eff_injections, rel=0.1)
    assert sums.check(fresh, Run.start(0)) < 0.05
    count._plane.slope[0] += 0.02 / draws[:, 0].std()
    assert sums.check(fresh, Run.start(0)) > 0.15
