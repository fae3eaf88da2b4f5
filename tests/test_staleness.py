"""Whether a file is current follows from contents and settings, never from dates or .snakemake/."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
from organiser import Organiser

from sirenmdc.blinding.entries import make_entry
from sirenmdc.blinding.vault import Vault
from sirenmdc.config import resources
from sirenmdc.config.schema import Config
from sirenmdc.io.files import sha256
from sirenmdc.io.posterior import Posterior
from sirenmdc.pipeline.runtime import hashes, products
from sirenmdc.pipeline.runtime.provenance import receipt
from sirenmdc.pipeline.runtime.staleness import out_of_date
from sirenmdc.pipeline.steps.catalog import make_catalog
from sirenmdc.pipeline.steps.freeze import make_submission
from sirenmdc.pipeline.steps.inject import inject
from sirenmdc.pipeline.steps.injections import merge

SETTINGS = {
    "observing_time_yr": 5e-4,
    "snr_cuts": [20],
    "blind": False,
    "methods": ["mc"],
    "fixed_Om0": None,
    "pe": {"samples": 50},
    "injections": {"count": 2000},
}
RESPONSE, INJECTIONS = "detector/response.h5", "injections/injections.h5"
EVENTS, FIT = "catalogs/snr20/events.h5", "fits/snr20/mc/posterior.h5"
FROZEN = {"submission.zip", "report/index.html"}


def pretend_to_make(product, *others):
    """The page or the table itself does not matter here, only the record of its origin."""
    outputs = [product.path, *map(Path, others)]
    product.path.parent.mkdir(exist_ok=True)
    with receipt(product, list(map(str, outputs))):
        for path in outputs:
            path.write_text(json.dumps({"made": str(path)}))


@pytest.fixture(scope="module")
def finished(tmp_path_factory, response_file):
    """A whole challenge, with one entry. Its fit is a failed one, since that takes no time."""
    run = Organiser(tmp_path_factory.mktemp("finished"), response_file, **SETTINGS)
    challenge, config = run.run(), run.config
    with chdir(run.layout.root):
        Path("detector").mkdir()
        shutil.copyfile(response_file, RESPONSE)
        inject(config, Path(RESPONSE), 0, 1, Path("shard.h5"))
        merge(config, Path(RESPONSE), [Path("shard.h5")], Path(INJECTIONS))
        make_catalog(Path("public"), 20.0, Path(EVENTS))
        attributes = {"method": "mc", "variant": "", "snr_cut": 20, "converged": False}
        attributes |= {"challenge_id": challenge.id, "settings": config.of_fit("mc").plain()}
        inputs = {"events": sha256(Path(EVENTS)), "injections": sha256(Path(INJECTIONS))}
        Posterior({}, {}, {}, {}, attributes | {"inputs": inputs}).write(Path(FIT))
        for team, path in ("a", "entries/a.h5"), ("b", "late.h5"):
            samples = {"H0": np.linspace(60, 80, 200)}
            make_entry(samples, challenge, 20, 9, team, "own").write(Path(path))
        make_submission([FIT, "entries/a.h5"], None, Path("submission.zip"))
        pretend_to_make(products.report(), "report/summary.json")
        Path("config.json").write_text(json.dumps(SETTINGS))
    return run.layout.root


@pytest.fixture
def _in_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


def stale(workflow=products.of_challenge, **changes):
    paths = out_of_date(workflow(Config(**SETTINGS | changes)))
    return {str(path) for path in paths if path.exists() or not path.match("shard-*")}


def edit(path, **attributes):
    """Change a file, and give it back its date."""
    before = os.stat(path)
    with h5py.File(path, "r+") as file:
        file.attrs.update(attributes)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def snakemake(*arguments):
    command = [sys.executable, "-m", "snakemake", "-s", resources.root() / "Snakefile", "-c1"]
    command += [*arguments, "--configfile", "config.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"rule (\w+):", done.stdout + done.stderr)) - {"all"}


def reverse_dates():
    order = ["report/index.html", "submission.zip", "entries/a.h5", FIT, EVENTS, INJECTIONS]
    for index, path in enumerate([*order, RESPONSE, "sealed.txt"]):
        os.utime(path, (1e9 + 1000 * index,) * 2)


@pytest.mark.usefixtures("_in_copy")
class TestAFinishedChallenge:
    @pytest.mark.parametrize(
        ("changes", "expected"),
        [
            ({"memory_gb": 3}, set()),
            ({"priors": {"H0": (50, 90)}}, {FIT, *FROZEN}),
            ({"fit": {"model": {"cosmology": "wcdm"}}}, {FIT, *FROZEN}),
            ({"pe": {"samples": 60}}, {EVENTS, FIT, *FROZEN}),
            ({"injections": {"count": 3000}}, {INJECTIONS, FIT, *FROZEN}),
            ({"methods": ["mc", "kde"]}, {FIT.replace("mc", "kde"), *FROZEN}),
        ],
    )
    def test_a_setting_counts_for_what_depends_on_it(self, changes, expected):
        assert stale(**changes) == expected

    @pytest.mark.parametrize(
        ("path", "attributes", "expected"),
        [
            (EVENTS, {"note": "older"}, {FIT}),
            (EVENTS, {"snr_cut": 25}, {EVENTS, FIT}),
            (EVENTS, {"challenge_id": "another"}, {EVENTS, FIT}),
            (INJECTIONS, {"note": "older"}, {FIT}),
            (INJECTIONS, {"snr_floor": 10}, {INJECTIONS, FIT}),
            (INJECTIONS, {"settings": '{"network": "et-2l-ce", "seed": 0}'}, {INJECTIONS, FIT}),
            (RESPONSE, {"note": "older"}, {INJECTIONS, FIT}),
            (RESPONSE, {"settings": '{"network": "et-2l-ce"}'}, {RESPONSE, INJECTIONS, FIT}),
            (RESPONSE, {"settings": "{}"}, {RESPONSE, INJECTIONS, FIT}),
            (FIT, {"variant": "bao"}, {FIT}),
            (FIT, {"note": "fitted again"}, set()),
            ("entries/a.h5", {"n_events": 10}, set()),
        ],
    )
    def test_a_file_counts_by_its_content(self, path, attributes, expected):
        edit(path, **attributes)
        assert stale() == expected | FROZEN

    @pytest.mark.parametrize(
        "change",
        [
            lambda: Path("late.h5").rename("entries/b.h5"),
            lambda: Path("entries/a.h5").rename("entries/b.h5"),
            lambda: Path("entries/a.h5").unlink(),
            lambda: Path("bench.h5").touch(),
        ],
    )
    def test_the_submission_follows_the_entries_and_the_timings(self, change):
        change()
        assert stale() == FROZEN

    @pytest.mark.parametrize(
        ("release", "asked", "is_kept"),
        [("0.3.0", "auto", True), ("0.3.0", "hmc", False), ("0.4.0", "auto", False)],
    )
    def test_a_new_default_sampler_costs_no_finished_fit(self, release, asked, is_kept):
        settings = Config(fit={"sampler": "smc"}).of_fit("mc").plain()
        edit(FIT, settings=json.dumps(settings), sirenmdc_version=release)
        assert (FIT not in stale(fit={"sampler": asked})) == is_kept

    def test_the_report_follows_the_submission(self):
        Path("entries/a.h5").unlink()
        make_submission([FIT], None, Path("submission.zip"))
        assert stale() == {"report/index.html"}

    def test_a_report_from_elsewhere_is_made_again(self):
        Path("report/summary.json").write_text("{}")
        assert stale() == {"report/index.html"}

    def test_injections_need_not_come_with_their_tables(self):
        Path(RESPONSE).unlink()
        assert stale() == {RESPONSE}

    def test_a_shard_of_another_campaign_is_not_merged(self):
        Path("shard.h5").rename(shard := "injections/shard-0.h5")
        Path(INJECTIONS).unlink()
        assert shard not in stale()
        assert shard in stale(injections={"count": 3000})

    def test_what_is_forced_takes_its_descendants_along(self):
        assert snakemake("-n", "--forcerun", "catalog") == {"catalog", "fit", "freeze", "report"}

    def test_snakemake_remakes_all_that_follows_from_another_networks_tables(self):
        edit(RESPONSE, settings='{"network": "et-triangle"}')
        assert snakemake("-n") == {"detector", "inject", "injections", "fit", "freeze", "report"}

    def test_snakemake_ignores_dates(self):
        reverse_dates()
        assert snakemake("-n", "--rerun-triggers", "mtime", "code", "params") == set()

    def test_snakemake_remakes_a_fit_of_an_older_catalogue_only_when_it_is_wanted(self):
        edit(EVENTS, note="newer")
        assert snakemake("-n") == {"fit", "freeze", "report"}
        assert snakemake("-n", EVENTS) == set()

    @pytest.mark.slow
    def test_a_deleted_catalogue_comes_back_and_keeps_its_fit(self):
        before = sha256(Path(FIT)), sha256(Path("submission.zip"))
        Path(EVENTS).unlink()
        assert snakemake("submission.zip") == {"catalog", "fit", "freeze"}
        assert (sha256(Path(FIT)), sha256(Path("submission.zip"))) == before

    @pytest.mark.parametrize("workflow", [products.of_audit, products.of_calibration])
    def test_audits_and_calibrations_follow_their_inputs(self, workflow):
        few = {"audit": {"populations": 1}, "calibration": {"challenges": 1}}
        made = [one for one in workflow(Config(**SETTINGS | few)) if not one.path.exists()]
        for product in made:
            pretend_to_make(product)
        every = {str(product.path) for product in made}
        assert stale(workflow, **few) == set()
        assert stale(workflow, **few, observing_time_yr=0.1) == every
        edit(INJECTIONS, note="newer")
        assert stale(workflow, **few) == every


def test_nothing_is_sealed_from_another_networks_tables_or_another_key(
    tmp_path, response_file, monkeypatch
):
    run = Organiser(tmp_path, response_file, **SETTINGS)
    run.simulate()
    monkeypatch.chdir(tmp_path)
    Path("detector").mkdir()
    shutil.copyfile(response_file, RESPONSE)

    def secrets():
        return {Path(path).stem for path in stale() if path.startswith("secret")}

    assert secrets() == set()
    edit(RESPONSE, settings='{"network": "et-triangle"}')
    assert secrets() == {"observed"}
    Vault(Path("secret")).create({})
    assert secrets() == {"d", "p", "snr0", "observed"}


def test_a_large_file_is_read_again_only_once_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hashes, "LARGE_BYTES", 1)
    monkeypatch.setattr(hashes, "SETTLED_S", 0.05)
    reads, path = [], Path("large")
    monkeypatch.setattr(hashes, "sha256", lambda path: reads.append(path) or sha256(path))
    for content in b"one", b"two":
        path.write_bytes(content)
        os.utime(path, (1e9, 1e9))
        time.sleep(0.1)
        assert hashes.content_hash(path) == hashes.content_hash(path) == sha256(content)
    assert len(reads) == 2
