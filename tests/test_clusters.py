"""What jobs ask for, and fits in bounded memory. tests/slurm/run has a real scheduler."""

import re
import shutil
import subprocess
import sys
import tomllib
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML

from sirenmdc.config import resources
from sirenmdc.config.loading import load
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.fit import fit
from sirenmdc.inference.likelihood import samples as blocks
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.events import EventsFile
from sirenmdc.pipeline.runtime.jobs import job
from sirenmdc.pipeline.runtime.resources import Needs


@pytest.mark.parametrize("estimator", [MonteCarlo, KernelDensity])
def test_a_streamed_likelihood_is_the_held_one(data, reference, narrow, monkeypatch, estimator):
    points = narrow.mean[None]
    whole = estimator.of(*reference)(points)
    monkeypatch.setattr(blocks, "BLOCK", 2200)
    streamed = estimator.of(EventsFile(data / "events.h5"), reference[1], memory_gb=1)
    np.testing.assert_allclose(streamed(points), whole, rtol=1e-12)


def test_held_samples_follow_the_setting(data, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 2000)
    events, sizes = EventsFile(data / "events.h5"), []
    for held in 4000, np.inf:
        tracemalloc.start()
        catalogue = blocks.Blocks.of(events, held)
        assert sum(nodes.size for nodes in catalogue) == 30_000
        sizes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert sizes[0] < 16 * 30_000 / 2 < 16 * 30_000 < sizes[1]


@pytest.mark.slow
def test_a_fit_is_the_same_streamed_or_after_anothers_search(
    data, reference, narrow, monkeypatch, tmp_path
):
    monkeypatch.setattr(blocks, "BLOCK", 8000)
    settings, search = narrow.settings(effective_samples=100), tmp_path / "search.h5"
    first = fit(MonteCarlo.of(*reference), settings, Run.start(0, common=search))
    monkeypatch.setattr(
        "sirenmdc.inference.pilot.find_modes", lambda *_: pytest.fail("searched again")
    )
    streamed = MonteCarlo.of(EventsFile(data / "events.h5"), reference[1], memory_gb=1)
    second = fit(streamed, settings, Run.start(0, common=search))
    assert np.array_equal(second.outcome.points, first.outcome.points)


def test_requests_grow_with_the_job_and_with_each_retry(tmp_path):
    config = load(resources.preset("et-year"))
    needs, settings = Needs(config, tmp_path), config.of_fit("mc")
    small, large = needs.fit(60, settings), needs.fit(12, settings)
    assert small.gb < large.gb <= config.memory_gb + 1
    assert small.minutes < large.minutes
    assert large.mem_mb(2) > large.mem_mb(1)
    assert (small.runtime(1)[-1], int(small.runtime(2)[:-1]) > 1.9 * small.minutes) == ("m", True)
    assert needs.events(12) == pytest.approx(1.25e5, rel=0.2)


def test_a_run_that_would_fill_the_disk_is_refused_before_the_draw(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e9))
    options = "--out", tmp_path, "--set", "blind=false"
    assert cli("run", resources.preset("et-year"), *options).is_refusal("GB", "5.0 free")
    assert not (tmp_path / "secret").exists()


@pytest.mark.parametrize("asked", [{"gpu": 1}, {"gres": "gpu:a100:2"}, {}])
def test_a_job_says_its_device_and_fails_without_the_gpu_it_asked_for(
    asked, tmp_path, monkeypatch, capsys
):
    def devices(backend="cpu"):
        if backend != "cpu":
            raise RuntimeError
        return [SimpleNamespace(platform="cpu")]

    monkeypatch.setattr("jax.devices", devices)
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".snakemake").mkdir()
    snakemake = SimpleNamespace(
        rule="fit", wildcards=["60"], threads=64, resources=asked, config={}
    )
    try:
        with job(snakemake, heavy=True):
            assert not asked
    except SystemExit as stop:
        assert (stop.code, bool(asked)) == (2, True)  # noqa: PT017
    assert ("asked for a GPU" if asked else "fit 60: device: cpu") in capsys.readouterr().err


def test_the_gpu_profile_gives_every_rule_resources_and_the_heavy_ones_gpus(tmp_path):
    command = [
        sys.executable,
        "-m",
        "sirenmdc",
        "run",
        resources.preset("paper"),
        "--out",
        tmp_path,
    ]
    command += ["--set", "blind=false", "--profile", "slurm-gpu", "--", "-n", "--quiet", "host"]
    done = subprocess.run(command, capture_output=True, text=True)
    jobs = dict(re.findall(r"rule (\w+):\n(?:.+\n)*? +resources: (.*)", done.stdout + done.stderr))
    assert len(jobs) == 13, done.stderr
    del jobs["all"]
    assert {name for name in jobs if "gpu=1" in jobs[name]} == {
        "detector",
        "snr",
        "inject",
        "catalog",
        "fit",
    }
    assert all("mem_mb=" in asked and "runtime=" in asked for asked in jobs.values())
    assert "runtime=15" in jobs["detector"]


@pytest.mark.parametrize(("name", "extra"), [("cpu", None), ("gpu", "cuda")])
def test_the_conda_files_list_what_the_package_needs(name, extra):
    project = tomllib.loads((resources.root() / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"].get(extra, [])
    needed = {one.partition(";")[0].strip() for one in needed if not one.startswith("snakemake-")}
    listed = YAML(typ="safe").load(resources.root() / f"envs/{name}.yaml")["dependencies"][-1][
        "pip"
    ]
    assert set(listed) == needed
