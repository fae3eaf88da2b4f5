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
from zipfile import ZipFile

import h5py
import numpy as np
import pytest

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.truth import Truth
from sirenmdc.blinding.vault import Vault
from sirenmdc.models.parameters import NAMES

CONFIG = """
observing_time_yr: 0.01
snr_floor: 30
snr_cuts: [40]
custodian: {public_key: custodian.pub, folder: inbox}
pe: {samples: 200}
injections: {count: 3e5}
fit: {effective_samples: 200}
priors:
  {H0: [60, 80], Om0: [0.2, 0.4], alpha: [3, 4], beta: [0, 2], delta_m: [4, 6], m_low: [4, 6],
   m_high: [80, 95], mu_g: [30, 36], sigma_g: [3, 5], lambda_g: [0.02, 0.06], gamma: [2, 4],
   kappa: [2, 4], z_p: [1, 3]}
"""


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
    tiny.kill_at("secret/population.enc")
    tiny.first_draw = Vault(tiny.root / "secret").read(tiny.root / "secret/draw.enc")
    tiny.secret_mode = (tiny.root / "secret").stat().st_mode & 0o777
    shutil.copytree(tiny.root, tiny.folder / "midway")
    tiny.kill_at("public")
    tiny.log = tiny.run()
    return tiny


def leaks(truth, folder, log=""):
    """The files that hold the seed, a value as text or as a float, or a stretch of the table."""
    needles = [truth.seed, truth.seed.hex().encode(), truth.salt]
    for value in truth.values.values():
        needles += [np.float64(value).tobytes(), repr(value)[:10].encode()]
    needles.append(np.float32([truth.values["H0"], truth.values["Om0"]]).tobytes())
    needles += [truth.sources[name][:3].tobytes() for name in ("redshift", "snr", "mass_1_det")]
    files = {
        path.name + str(i): path.read_bytes()
        for i, path in enumerate(folder.rglob("*"))
        if path.is_file()
    }
    return [
        k for k, data in (files | {"log": log.encode()}).items() if any(n in data for n in needles)
    ]


def test_kills_do_not_redraw(tiny):
    assert tiny.truth.values == {name: tiny.first_draw[name] for name in NAMES}


def test_no_truth_is_left_readable(tiny, tmp_path):
    assert tiny.secret_mode == 0o700
    assert not (tiny.root / "secret").exists()
    assert leaks(tiny.truth, tiny.folder / "midway") == []
    assert leaks(tiny.truth, tiny.root, tiny.log) == []
    assert json.loads((tiny.root / "report/summary.json").read_text())["truth"] is None
    (tmp_path / "planted.log").write_text(f"kappa = {tiny.truth.values['kappa']}")
    assert len(leaks(tiny.truth, tmp_path)) == 1


def test_the_custodian_unblinds(tiny, cli, tmp_path):
    expected = next(tiny.folder.glob("inbox/*/challenge-id.txt")).read_text().strip()
    options = "--key", tiny.key, "--expect", expected, "--out", tmp_path
    assert cli("unblind", tiny.root / "submission.zip", *options).out.strip().endswith("index.html")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["truth"] == tiny.truth.values
    assert summary["origin_verified"]
    (fit,) = summary["fits"]
    assert (fit["snr_cut"], fit["method"], list(fit["parameters"])) == (40, "mc", list(NAMES))
    assert fit["effective_samples"] >= 200
    # The universe is a fresh one in every run. False alarms: about 1 in 100,000.
    for name, found in fit["parameters"].items():
        assert abs(found["median"] - summary["truth"][name]) < 5.5 * found["std"]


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


def test_a_new_cut_reruns_only_its_own_work(tiny):
    before = tiny.outputs()
    (tiny.root / "sealed.txt").unlink()
    assert "Nothing to be done" in tiny.run()
    tiny.run("--set", "snr_cuts=[40, 52.5]")
    changed = {name for name, written in tiny.outputs().items() if written != before.get(name)}
    assert {name for name in changed if not name.startswith("report/")} == {
        "catalogs/snr52.5/events.h5",
        "fits/snr52.5/mc/posterior.h5",
        "submission.zip",
    }
    assert "fits/snr52.5/mc/posterior.h5" in ZipFile(tiny.root / "submission.zip").namelist()
    assert len(json.loads((tiny.root / "report/summary.json").read_text())["fits"]) == 2
