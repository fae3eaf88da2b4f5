"""Catalogues and injections that would give a wrong fit are refused, and sound ones are not."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from sirenmdc.api import PAPER_LIKE, Likelihood, UserError
from sirenmdc.inference.diagnostics.coverage import check_coverage
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.target import FitError
from sirenmdc.io.catalogs import COORDINATES, Draws, Samples
from sirenmdc.io.consistency import check_distinct, check_pair, numbered
from sirenmdc.io.events import EventsFile, write_events
from sirenmdc.io.files import sha256
from sirenmdc.io.repeats import find_repeat
from sirenmdc.models.registry import STANDARD

PUBLIC = Path(__file__).parents[2] / "shared/public-data"
POINTS = np.array([list(PAPER_LIKE.values())])
FEW_FREE = PAPER_LIKE | {"m_low": 4.0, "m_high": 150.0, "R0": [5, 90], "beta": [0, 2]}


@pytest.fixture
def events(reference):
    return [reference[0].part(i, i + 1).samples for i in range(60)]


def rows(draws, index):
    return Draws(*(column[index] for column in draws))


def write(path, events, snr=None, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    counts, names = [len(one[0]) for one in events], [f"E{i}" for i in range(len(events))]
    header = {"observing_time_yr": 0.006, "snr_cut": 60.0} | attributes
    write_events(path, map(Samples, events), np.array(counts), names, snr, header)
    return path


def injections_of(data, path, network):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(shutil.copyfile(data / "injections.h5", path), "r+") as file:
        file.attrs["settings"] = json.dumps({"network": network, "seed": 0})
    return path


@pytest.mark.parametrize("fault", ["twice", "faint", "network"])
def test_every_way_in_refuses(cli, data, events, tmp_path, fault):
    snr = np.linspace(45 if fault == "faint" else 60.1, 200, 60)
    events[41] = events[7] if fault == "twice" else events[41]
    network = "et-triangle" if fault == "network" else "et-2l"
    words = {
        "twice": ["(E7)", "(E41)", "same event twice"],
        "faint": ["snr of 6 of its 60 events", "45 for E0"],
        "network": ["et-triangle", "et-2l"],
    }[fault]
    ours = write(tmp_path / "catalogs/snr60/events.h5", events, snr, settings={"network": network})
    theirs = injections_of(data, tmp_path / "injections/injections.h5", "et-2l")
    pd.DataFrame([PAPER_LIKE]).to_csv(points := tmp_path / "points.csv", index=False)
    files, out = ("--events", ours, "--injections", theirs), ("--out", tmp_path / "out")
    assert cli("fit", *files, *out).is_refusal(*words)
    assert cli("loglike", *files, "--points", points, *out).is_refusal(*words)
    assert cli("export", *files, "--format", "icarogw", *out).is_refusal(*words)
    assert cli("bench", tmp_path).is_refusal(*words)
    with pytest.raises(UserError, match=words[-1]):
        Likelihood.from_files(ours, theirs)
    again = tmp_path / "again.h5"
    imported = cli("import", ours, "--snr-cut", 60, "--observing-time", 1, "--out", again)
    if fault == "network":
        assert imported.status == 0
        with pytest.raises(UserError, match="another network"):
            Likelihood.from_files(again, theirs)
    else:
        assert imported.is_refusal(*words)


def test_arrays_with_a_repeat_are_refused(events, reference):
    each = [dict(zip((*COORDINATES, "log_prior"), one, strict=True)) for one in events]
    found = dict(zip((*COORDINATES, "log_draw_density"), reference[1].found, strict=True))
    with pytest.raises(UserError, match=r"events 3 .* and 60 .* same event"):
        Likelihood.from_arrays([*each, each[3]], found, 28616, 0.006)


@pytest.mark.parametrize(
    "form", ["shuffled", "thinned", "first few", "resampled", "overlapping", "rounded"]
)
def test_a_repeat_is_found_in_any_form(events, form):
    rng, original = np.random.default_rng(0), events[20]
    if form == "overlapping":
        events[20] = rows(original, slice(270))
    index = {
        "thinned": slice(None, None, 10),
        "first few": slice(25),
        "resampled": rng.integers(500, size=2000),
        "overlapping": slice(250, None),
    }.get(form, rng.permutation(500))
    copy = rows(original, index)
    if form == "rounded":
        copy = Draws(*(np.round(column.astype(float), 3) for column in copy))
    with pytest.raises(UserError, match=r"events 20 .* and 60 "):
        check_distinct([*events, copy], numbered(61))


def lognormal(rng, centres, widths, count):
    """Events as (3, event, sample), from their ln(chirp mass, 1 / q - 1, distance)."""
    noise = rng.standard_normal((3, centres.shape[1], count), np.float32)
    chirp_mass, excess, distance = np.exp(
        centres[..., None] + np.reshape(widths, (3, 1, 1)) * noise
    )
    mass_1 = chirp_mass * (1 + 1 / (1 + excess)) ** 0.2 * (1 + excess) ** 0.6
    return np.array([mass_1, mass_1 / (1 + excess), distance], np.float32)


def repeat_among(samples, names=None, snr=None):
    _, count, each = samples.shape
    return find_repeat(
        each * np.arange(count + 1),
        lambda first, stop: samples[:, first:stop].reshape(3, -1),
        names or numbered(count),
        snr,
    )


def test_a_second_draw_of_a_posterior_is_found_where_chance_cannot_explain_it():
    rng = np.random.default_rng(0)
    centres = rng.normal([[3], [-1], [1]], 0.6, (3, 50))
    centres[:, 30] = centres[:, 4]
    assert repeat_among(lognormal(rng, centres, [0.003, 0.1, 0.1], 2000))[:2] == (4, 30)
    # These are so broad that only a common S/N or date shows it.
    broad, snr = lognormal(rng, centres, [0.3, 0.4, 0.4], 300), rng.uniform(10, 30, 50)
    assert repeat_among(broad, snr=snr) is None
    snr[30] = snr[4]
    assert repeat_among(broad, snr=snr)[:2] == (4, 30)
    names = [f"GW19{day:04}" for day in range(50)]
    names[30], names[9] = "GW190004_095045", "GW190008_074359"
    assert repeat_among(broad, names)[:2] == (4, 30)


@pytest.mark.parametrize(
    ("count", "each", "widths", "digits"),
    [
        (100_000, 50, [0.1, 0.3, 0.3], 9),
        (300, 2000, [0.001, 0.05, 0.05], 1),
        (2, 500, [0.1] * 3, 9),
    ],
)
def test_distinct_events_of_one_shape_raise_no_alarm(count, each, widths, digits):
    """False alarms: below 1 in 1,000 for each case. Rounding makes many samples coincide."""
    rng = np.random.default_rng(1)
    samples = lognormal(rng, rng.normal([[3], [-1], [1]], 0.3, (3, count)), widths, each)
    snr = (12 / rng.random(count) ** (1 / 3)).astype(np.float32).astype(float)
    assert repeat_among(np.round(samples, digits), snr=snr) is None


def test_a_cut_above_the_stated_one_is_refused(data, events, tmp_path):
    rng = np.random.default_rng(0)
    many = [
        Draws(*one, np.zeros(30))
        for one in lognormal(rng, rng.normal(1, 0.5, (3, 400)), [0.01] * 3, 30).swapaxes(0, 1)
    ]
    snr = 1 / rng.random(400) ** (1 / 3)
    with h5py.File(found := injections_of(data, tmp_path / "found.h5", None), "r+") as file:
        file["snr"][:] = 60 / rng.random(20_000) ** (1 / 3)
    check_pair(EventsFile(write(tmp_path / "sound.h5", many, 60 * snr)), found)
    with pytest.raises(UserError, match="none of its 400 events has an snr below 75"):
        check_pair(EventsFile(write(tmp_path / "cut.h5", many, 75 * snr)), found)


def test_an_old_catalogues_network_is_that_of_its_challenge(data, events, tmp_path):
    (record := tmp_path / "old/public/challenge.json").parent.mkdir(parents=True)
    record.write_text(json.dumps({"settings": {"network": "et-2l"}}))
    path = write(tmp_path / "old/catalogs/snr60/events.h5", events, challenge_id=sha256(record))
    check_pair(EventsFile(path), injections_of(data, tmp_path / "same.h5", "et-2l"))
    with pytest.raises(UserError, match=r"of et-2l, but .* et-2l-ce"):
        check_pair(EventsFile(path), injections_of(data, tmp_path / "other.h5", "et-2l-ce"))


def coverage(reference, keep):
    found = reference[1].found
    full = MonteCarlo.of(reference[0], reference[1]._replace(found=rows(found, keep(*found[:3]))))
    check_coverage(full.events, full.injections, STANDARD, POINTS, numbered(60))


@pytest.mark.parametrize(
    ("keep", "words"),
    [
        (lambda m1, m2, d: d < 5, "a distance above 5 Gpc"),
        (lambda m1, m2, d: m1 > 20, "m1 below"),
        (lambda m1, m2, d: (m1 < 40) | (m1 > 70), "a detector-frame m1 of 40"),
        (lambda m1, m2, d: m2 > 0.75 * m1, "a mass ratio below 0.75"),
        (lambda m1, m2, d: (m1 < 30) | (d < 3), "do not cover"),
    ],
)
def test_injections_must_reach_wherever_the_events_lie(reference, keep, words):
    with pytest.raises(FitError, match=words):
        coverage(reference, keep)


def test_few_injections_and_tails_without_weight_are_no_lack_of_coverage(reference):
    for start in range(20):
        coverage(reference, lambda m1, *_, start=start: np.arange(len(m1)) % 40 == start)
    # A third of every event's samples go where there is no injection, and no population.
    samples = reference[0].samples
    light = np.where(np.arange(30_000) % 3, 1, 2 / samples.mass_1_det).astype(np.float32)
    samples = Draws(samples[0] * light, samples[1] * light, *samples[2:])
    coverage((reference[0]._replace(samples=samples), reference[1]), lambda m1, *_: m1 > 0)


@pytest.mark.slow
def test_a_fit_on_injections_that_stop_short_fails(events, reference):
    each = [dict(zip((*COORDINATES, "log_prior"), one, strict=True)) for one in events]
    near = rows(reference[1].found, reference[1].found.luminosity_distance < 9)
    found = dict(zip((*COORDINATES, "log_draw_density"), near, strict=True))
    with pytest.raises(UserError, match=r"do not cover the events.* above 9 Gpc"):
        Likelihood.from_arrays(each, found, 28616, 0.006).fit(FEW_FREE, effective_samples=100)


@pytest.mark.slow
@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the LVK's files")
def test_the_lvks_events_and_injections_fit(cli, tmp_path):
    files = tmp_path / "events.h5", tmp_path / "injections.h5"
    for name, path in zip(("gwtc3_69_events.nc", "gwtc3_found_injections.h5"), files, strict=True):
        assert cli("import", PUBLIC / name, "--out", path).status == 0
    fit = Likelihood.from_files(*files).fit({"H0": 67.7, "Om0": 0.31}, effective_samples=100)
    assert fit.summary().low_90["mu_g"] < 33.7 < fit.summary().high_90["mu_g"]
