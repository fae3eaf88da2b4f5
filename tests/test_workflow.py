"""One tiny blinded challenge through Snakemake, killed on the way and then added to."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
import psutil
import pytest
from leaks import leaks

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.submission import freeze
from sirenmdc.blinding.truth import Truth
from sirenmdc.blinding.vault import Vault
from sirenmdc.models.parameters import NAMES

pytestmark = pytest.mark.slow

CONFIG = """
observing_time_yr: 0.01
snr_floor: 30
snr_cuts: [40]
methods: [mc]
custodian: {public_key: custodian.pub, folder: inbox}
pe: {samples: 200}
injections: {count: 3e5}
fit: {effective_samples: 200}
priors:
  {H0: [60, 80], Om0: [0.2, 0.4], alpha: [3, 4], beta: [0, 2], delta_m: [4, 6], m_low: [4, 6],
   m_high: [80, 95], mu_g: [30, 36], sigma_g: [3, 5], lambda_g: [0.02, 0.06], gamma: [2, 4],
   kappa: [2, 4], z_p: [1, 3]}
"""

CRASHES = """
import os
from sirenmdc.blinding import envelope, vault

def crashing(function):
    def call(*arguments):
        if os.environ["CRASH_AT"] in (function.__name__, getattr(arguments[1], "stem", None)):
            raise ValueError(arguments, drawn.exists() and opened.read(drawn))
        return function(*arguments)
    return call

opened = vault.Vault(vault.Path("secret"))
drawn = opened.folder / "draw.enc"
vault.Vault.write, envelope.seal = crashing(vault.Vault.write), crashing(envelope.seal)
"""
SECRET_STAGES = ("draw", "population", "snr-0", "observed", "seal")


class Tiny:
    def __init__(self, folder):
        self.folder, self.root, self.config = folder, folder / "challenge", folder / "config.yaml"
        self.key = keys.generate(folder)[0]
        self.config.write_text(CONFIG)
        self.command = [sys.executable, "-m", "sirenmdc", "run", self.config, "--out", self.root]

    def run(self, *arguments):
        done = subprocess.run([*self.command, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def crash_at(self, stage):
        """With an error that quotes every secret in reach. It keeps a copy of what is left."""
        (self.folder / "sitecustomize.py").write_text(CRASHES)
        environment = os.environ | {"PYTHONPATH": str(self.folder), "CRASH_AT": stage}
        done = subprocess.run(self.command, capture_output=True, text=True, env=environment)
        assert "a secret stage failed with ValueError" in done.stderr, done.stderr
        copy = shutil.copytree(self.root, self.folder / f"crashed-{stage}")
        (copy / "terminal.log").write_text(done.stdout + done.stderr)

    def kill_at(self, path):
        process = subprocess.Popen(self.command, start_new_session=True)
        while process.poll() is None and not (self.root / path).exists():
            time.sleep(0.02)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL

    def outputs(self):
        files = [path for path in self.root.glob("[!.]*/**/*") if path.is_file()]
        files += [self.root / "submission.zip"]
        return {str(path.relative_to(self.root)): path.stat().st_mtime_ns for path in files}

    @property
    def truth(self):
        (path,) = self.folder.glob("inbox/*/envelope.bin")
        return Truth.from_bytes(envelope.unseal(path.read_bytes(), keys.read_private(self.key)))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    tiny = Tiny(tmp_path_factory.mktemp("tiny"))
    for stage in SECRET_STAGES[:2]:
        tiny.crash_at(stage)
    tiny.kill_at("secret/population.enc")
    tiny.first_draw = Vault(tiny.root / "secret").read(tiny.root / "secret/draw.enc")
    tiny.secret_mode = (tiny.root / "secret").stat().st_mode & 0o777
    shutil.copytree(tiny.root, tiny.folder / "midway")
    for stage in SECRET_STAGES[2:]:
        tiny.crash_at(stage)
    tiny.kill_at("public")
    tiny.log = tiny.run()
    return tiny


def test_kills_do_not_redraw(tiny):
    assert tiny.truth.values == {name: tiny.first_draw[name] for name in NAMES}


def test_no_temporary_file_is_left(tiny):
    assert [path.name for path in (tiny.root / "injections").iterdir()] == ["injections.h5"]


def test_no_truth_is_left_readable(tiny):
    assert tiny.secret_mode == 0o700
    assert not (tiny.root / "secret").exists()
    assert leaks(tiny.truth, tiny.folder / "midway") == []
    assert leaks(tiny.truth, tiny.root, tiny.log) == []
    assert json.loads((tiny.root / "report/summary.json").read_text())["truth"] is None


@pytest.mark.parametrize("stage", SECRET_STAGES)
def test_nor_after_a_crash(tiny, stage):
    assert leaks(tiny.truth, tiny.folder / f"crashed-{stage}") == []


def test_the_search_finds_planted_leaks(tiny, tmp_path):
    truth, kappa = tiny.truth, tiny.truth.values["kappa"]
    planted = {
        ".snakemake/log/a.log": f"kappa = {kappa:f}".encode(),
        "count.txt": f"drew {truth.source_count} sources".encode(),
        "seed.html": truth.seed.hex().encode(),
        "cache.bin": np.float64(kappa).tobytes(),
        "table.csv": truth.sources["redshift"].tobytes(),
    }
    (tmp_path / ".snakemake/log").mkdir(parents=True)
    for name, data in planted.items():
        (tmp_path / name).write_bytes(data)
    with h5py.File(tmp_path / "events.h5", "w") as file:
        file.attrs["note"] = np.float32(kappa)
    with ZipFile(tmp_path / "submission.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("note", repr(kappa) * 9)
    assert len(leaks(truth, tmp_path)) == len(planted) + 2


def test_the_custodian_unblinds(tiny, cli, tmp_path):
    expected = next(tiny.folder.glob("inbox/*/challenge-id.txt")).read_text().strip()
    options = "--key", tiny.key, "--expect", expected, "--out", tmp_path, "--refit", tiny.root
    assert cli("unblind", tiny.root / "submission.zip", *options).out.strip().endswith("index.html")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["truth"] == tiny.truth.values
    assert summary["origin_verified"]
    (fit,) = summary["fits"]
    assert (fit["snr_cut"], fit["method"], list(fit["parameters"])) == (40, "mc", list(NAMES))
    assert fit["effective_samples"] >= 200
    assert summary["fixed_Om0"]["parameters"]["Om0"]["median"] == summary["truth"]["Om0"]
    blinded = json.loads((tiny.root / "report/summary.json").read_text())
    assert blinded["fixed_Om0"]["parameters"]["Om0"]["median"] == 0.3
    # The universe is a fresh one in every run. False alarms: about 1 in 100,000.
    for name, found in fit["parameters"].items():
        assert abs(found["median"] - summary["truth"][name]) < 5.5 * found["std"]
    # A fit that returned its prior would pass that, with a deviation of 29 in R0.
    assert fit["parameters"]["R0"]["std"] < 20


def test_a_refit_takes_only_the_files_that_were_fitted(tiny, cli, tmp_path):
    root = shutil.copytree(tiny.root, tmp_path / "copy")
    with h5py.File(root / "catalogs/snr40/events.h5", "r+") as file:
        file["luminosity_distance"][0] *= 1.01
    options = "--key", tiny.key, "--out", tmp_path / "out", "--refit", root
    assert cli("unblind", root / "submission.zip", *options).is_refusal("events.h5 is not the file")


def test_a_challenge_sealed_again_after_its_fits_fails_expect(tiny, cli, organiser, tmp_path):
    """A new truth under the same public key, with the old fits relabelled to match."""
    second = organiser(custodian={"public_key": tiny.folder / "custodian.pub"})
    fit = shutil.copyfile(tiny.root / "fits/snr40/mc/posterior.h5", tmp_path / "fit.h5")
    with h5py.File(fit, "r+") as file:
        file.attrs["challenge_id"] = second.run().id
    freeze(second.layout.public, {"fits/snr40/mc/posterior.h5": fit}, tmp_path / "again.zip")
    delivered = next(tiny.folder.glob("inbox/*/challenge-id.txt")).read_text()
    options = "--key", tiny.key, "--expect", delivered, "--out", tmp_path / "out"
    assert cli("unblind", tmp_path / "again.zip", *options).is_refusal("sealed again")
    assert not list(tmp_path.glob("out/*"))


def test_catalog_needs_the_public_folder_alone(tiny, cli, tmp_path):
    public, out = shutil.copytree(tiny.root / "public", tmp_path / "public"), tmp_path / "events.h5"
    assert cli("catalog", public, "--cut", 50, "--out", out).status == 0
    with h5py.File(out) as high, h5py.File(tiny.root / "catalogs/snr40/events.h5") as low:
        for name in "mass_1_det", "log_prior":
            shared = low[name][:].reshape(-1, 200)[low["snr"][:] > 50]
            assert np.array_equal(high[name], shared.ravel())
    before = out.read_bytes()
    assert cli("catalog", public, "--cut", 29, "--out", out).is_refusal("below the floor")
    assert cli("catalog", public, "--cut", 1e9, "--out", out).is_refusal("empty")
    assert out.read_bytes() == before


def test_forceall_has_no_secret_rule_to_force(tiny):
    """Through `snakemake` itself, as from a checkout."""
    snakefile = Path(__file__).parents[1] / "Snakefile"
    command = [sys.executable, "-m", "snakemake", "-s", snakefile, "-d", tiny.root, "-c1", "-nF"]
    done = subprocess.run([*command, "--configfile", tiny.config], capture_output=True, text=True)
    rules = set(re.findall(r"rule (\w+):", done.stdout + done.stderr))
    assert rules == {
        "all",
        "detector",
        "inject",
        "injections",
        "catalog",
        "fit",
        "freeze",
        "report",
    }


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("snr_cuts=[40, 1e9]", "empty"),
        ("snr_cuts=[20]", "below snr_floor"),
        ("observing_time_yr=0.02", "observing_time_yr was locked"),
        ("pe.sample=10", "'samples'"),
    ],
)
def test_mistakes_leave_finished_outputs_alone(tiny, cli, setting, words):
    before = tiny.outputs()
    assert cli("run", tiny.config, "--out", tiny.root, "--set", setting).is_refusal(words)
    assert tiny.outputs() == before


def test_a_truncated_catalogue_does_not_cost_its_fit(tiny, cli, tmp_path):
    root = shutil.copytree(tiny.root, tmp_path / "copy")
    os.truncate(root / "catalogs/snr40/events.h5", 50_000)
    assert cli("run", tiny.config, "--out", root).is_refusal("events.h5 is truncated")
    assert (root / "fits/snr40/mc/posterior.h5").exists()


@pytest.mark.parametrize(
    ("setting", "rules"),
    [
        ("memory_gb=5", set()),
        ("priors.H0=[60, 81]", {"fit"}),
        ("pe.samples=300", {"catalog", "fit"}),
        ("injections.count=4e5", {"inject", "injections", "fit"}),
    ],
)
def test_a_changed_setting_counts_without_snakemakes_records(tiny, tmp_path, setting, rules):
    root = shutil.copytree(tiny.root, tmp_path / "copy", ignore=lambda *_: [".snakemake"])
    said = tiny.run("--out", root, "--set", setting, "--", "-n", "--quiet", "host")
    assert set(re.findall(r"rule (\w+):", said)) - {"all", "freeze", "report"} == rules


def test_kill_stops_the_jobs_too(tiny, tmp_path):
    root = shutil.copytree(tiny.root, tmp_path / "copy")
    command = [*tiny.command, "--out", root, "--set", "fit.effective_samples=1e5"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("device: cpu" in line for line in process.stderr)
        family = [process, *process.children(recursive=True)]
        process.terminate()
        alive = psutil.wait_procs(family, timeout=60)[1]
        for one in alive:
            one.kill()
    assert not alive


def test_a_new_cut_and_a_bench_rerun_only_their_own_work(tiny, cli):
    before = tiny.outputs()
    (tiny.root / "sealed.txt").unlink()
    assert "Nothing to be done" in tiny.run()
    assert cli("bench", tiny.root, "--size", 10**6).is_refusal("ask for no more")
    assert cli("bench", tiny.root, "--size", 20, "--config", tiny.config).status == 0
    tiny.run("--set", "snr_cuts=[37.5, 40]")
    assert (
        (tiny.root / "report/figures/timing.csv").read_text().splitlines()[1].startswith("mc,20,")
    )
    changed = {name for name, written in tiny.outputs().items() if written != before.get(name)}
    assert {name for name in changed if not name.startswith(("report/", "fits/.searches/"))} == {
        "catalogs/snr37.5/events.h5",
        "fits/snr37.5/mc/posterior.h5",
        "submission.zip",
    }
    assert "fits/snr37.5/mc/posterior.h5" in ZipFile(tiny.root / "submission.zip").namelist()
    assert len(json.loads((tiny.root / "report/summary.json").read_text())["fits"]) == 2


def test_a_second_secret_universe_adds_nothing_to_the_cache(response_file, tmp_path):
    """Programs are named by their hash, so one with a truth in it would be a new file."""
    other = Tiny(tmp_path)
    listings, programs = [], tmp_path / "programs"
    for name in "first", "second":
        command = [*other.command, "--out", tmp_path / name, "--", "sealed.txt"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(programs)}
        subprocess.run(command, check=True, env=environment)
        listings.append({path.name for path in programs.iterdir()})
    assert listings[0] == listings[1]
    assert any(name.startswith("jit__snr_squared-") for name in listings[0])
