"""The audit's steps at a small size, and both commands through Snakemake."""

import json
import shutil

import pytest

from sirenmdc.config.schema import Config
from sirenmdc.pipeline.steps.audit import conclude_audit
from sirenmdc.pipeline.steps.audit_population import examine_population
from sirenmdc.pipeline.steps.audit_selection import examine_selection
from sirenmdc.pipeline.steps.inject import inject
from sirenmdc.pipeline.steps.injections import merge

pytestmark = pytest.mark.slow

SETTINGS = {
    "observing_time_yr": 0.5,
    "snr_floor": 60,
    "snr_cuts": [60],
    "pe": {"samples": 400},
    "injections": {"count": 1_000_000},
}


def failures(summary):
    return {check["title"] for check in summary["checks"] if not check["passed"]}


@pytest.fixture(scope="module")
def audit(tmp_path_factory, response_file):
    folder, config = tmp_path_factory.mktemp("audit"), Config(**SETTINGS)
    shard, injections = folder / "shard.h5", folder / "injections.h5"
    inject(config, response_file, 0, 1, shard)
    merge(config, response_file, [shard], injections)

    def run(plant, mass="power-law-peak"):
        options = {"plant": plant, "gwfast": False}
        config = Config(**SETTINGS, audit=options, fiducial={"model": {"mass": mass}})
        events = folder / f"events-{mass}-{plant == 'distance'}.h5"
        selection = folder / f"selection-{mass}-{plant == 'injection-snr'}.h5"
        if not events.exists():
            examine_population(config, response_file, injections, 0, events)
        if not selection.exists():
            examine_selection(config, response_file, injections, selection)
        conclude_audit(config, [events], selection, folder)
        return failures(json.loads((folder / "summary.json").read_text()))

    return run


def test_the_default_model_passes(audit):
    """False alarms: about 5 in 100."""
    assert audit(None) == set()


def test_a_planted_error_in_the_distances_fails(audit):
    assert {"Samples against true values", "Ranks of the true values"} <= audit("distance")


def test_a_spline_passes_and_shows_a_planted_error(audit):
    assert audit(None, "spline") == set()
    assert "Fast S/N against full waveforms" in audit("injection-snr", "spline")


def test_both_commands_run_through_snakemake(cli, tmp_path, response_file):
    """The audit has an error planted in its injections' S/N, and must fail."""
    out = tmp_path / "out"
    (out / "detector").mkdir(parents=True)
    shutil.copyfile(response_file, out / "detector/response.h5")
    small = ["injections.count=2e5", "pe.samples=200", "snr_floor=60"]
    settings = [
        *small,
        "calibration.challenges=2",
        "observing_time_yr=0.01",
        "fit.effective_samples=100",
    ]
    assert cli("calibrate", "--out", out, *(f"--set={one}" for one in settings)).status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["facts"]["challenges"] == 2
    assert len(summary["checks"][0]["rows"]) == 14
    assert summary["checks"][2]["title"].endswith("of 2 fail")

    (out / "index.html").unlink()
    settings = [*small, "audit={populations: 1, gwfast: false}", "observing_time_yr=0.2"]
    settings.append("audit.plant=injection-snr")
    outcome = cli("audit", "--out", out, *(f"--set={one}" for one in settings))
    assert outcome.status == 1
    assert "full waveforms: FAILED" in outcome.out
    assert "Audit: failed" in (out / "index.html").read_text()
    settings.pop()
    outcome = cli("audit", "--out", out, *(f"--set={one}" for one in settings), "--", "-n")
    assert (outcome.status, outcome.out) == (0, "")


def test_impossible_truths_are_refused_before_any_work(cli, tmp_path):
    assert cli("audit", "--out", tmp_path, "--set=priors.m_high=[90, 200]").is_refusal("m_high")
    assert cli("calibrate", "--out", tmp_path, "--set=priors.gamma=[0, 15]").is_refusal("limit")
