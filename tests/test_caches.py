"""The user's cache: tables and compiled programs are reused, and hold nothing secret."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sirenmdc import caches
from sirenmdc.config.schema import Config
from sirenmdc.pipeline.runtime import preloading
from sirenmdc.pipeline.steps import detector
from sirenmdc.simulate.response import Response


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/sirenmdc"


@pytest.fixture
def _quick_tables(monkeypatch):
    class Tables:
        def write(self, path, attributes):
            path.write_text(str(attributes))

    monkeypatch.setattr(Response, "build", lambda *_: Tables())


@pytest.mark.usefixtures("_quick_tables")
def test_tables_are_reused_only_for_the_same_settings_and_code(cache, tmp_path, monkeypatch):
    first, second = tmp_path / "first.h5", tmp_path / "second.h5"
    assert not detector.copy_cached(Config(), first)
    detector.make_response(Config(), first)
    assert detector.copy_cached(Config(seed=3, snr_floor=30), second)
    assert second.read_bytes() == first.read_bytes()
    others = {"network": "et-triangle", "snr": {"backend": "gwfast"}}
    for name, value in (others | {"pe": {"model": "fisher_at_truth"}}).items():
        assert not detector.copy_cached(Config(**{name: value}), second)
    monkeypatch.setattr(detector, "version", lambda _: "another")
    assert not detector.copy_cached(Config(), second)


@pytest.mark.usefixtures("_quick_tables")
def test_damaged_tables_are_replaced_and_an_unusable_cache_is_passed_over(cache, tmp_path):
    output = tmp_path / "response.h5"
    detector.make_response(Config(), output)
    (copy,) = (cache / caches.TABLES).iterdir()
    copy.write_bytes(copy.read_bytes()[:-1])
    assert not detector.copy_cached(Config(), output)
    detector.make_response(Config(), output)
    assert detector.copy_cached(Config(), output)
    (cache / caches.TABLES).rename(cache / "moved")
    (cache / caches.TABLES).write_text("a file in the way")
    assert not detector.copy_cached(Config(), output)
    detector.make_response(Config(), output)
    caches.prune()


def test_old_files_are_pruned(cache):
    (folder := cache / caches.PROGRAMS).mkdir(parents=True)
    for name, days in ("old", 100), ("new", 10):
        (folder / name).touch()
        os.utime(folder / name, (time.time() - 86400 * days,) * 2)
    caches.prune()
    assert [path.name for path in folder.iterdir()] == ["new"]


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


PROGRAMS = """
from sirenmdc.blinding.vault import discreet
from sirenmdc.pipeline.runtime.devices import share_machine

share_machine(1)
import jax, numpy as np

def public(x): return x * 71.215
def constant(x): return x * 67.123
def shape(x): return x.sum()

print(jax.jit(public)(2.0))
with discreet():
    jax.jit(constant)(2.0), jax.jit(shape)(np.ones(6543))
"""


@pytest.mark.slow
def test_programs_are_saved_but_never_by_a_secret_stage(cache):
    said = python(PROGRAMS)
    (saved,) = (cache / caches.PROGRAMS).iterdir()
    assert saved.name.startswith("jit_public-")
    os.truncate(saved, 100)
    assert python(PROGRAMS) == said


TRACES = """
import numpy as np
from sirenmdc.blinding.vault import discreet
from sirenmdc.io.programs import traced_once
from sirenmdc.pipeline.runtime.devices import share_machine

share_machine(1)

def scaled(factor, x):
    print("traced")
    return factor * x

for factor in 2, 3:
    print(traced_once(scaled, (factor,), np.float32(5)))
print(traced_once(scaled, (4,), np.float32(5), is_kept=False))
with discreet():
    print(traced_once(scaled, (7,), np.float32(5)))
"""


@pytest.mark.slow
def test_traces_are_reused_unless_damaged_and_a_secret_stage_saves_none(cache):
    fresh = "traced 10.0 traced 15.0 traced 20.0 traced 35.0"
    assert " ".join(python(TRACES).split()) == fresh
    assert " ".join(python(TRACES).split()) == "10.0 15.0 traced 20.0 traced 35.0"
    for path in (saved := list((cache / caches.PROGRAMS).glob("*-trace"))):
        os.truncate(path, 200)
    assert len(saved) == 2
    assert " ".join(python(TRACES).split()) == fresh


def test_nor_by_a_secret_stage_that_loads_jax_late_into_the_users_own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    code = "from sirenmdc.blinding.vault import discreet\n"
    python(code + "with discreet(): import jax; jax.jit(lambda x: x * 67.123)(2.0)")
    assert not list(tmp_path.iterdir())


def test_every_secret_stage_is_discreet():
    for rule in "draw", "population", "snr", "observe", "seal":
        script = (Path(__file__).parents[1] / f"scripts/{rule}.py").read_text()
        assert "Vault(" not in script.partition("discreet():")[0]
        assert "discreet():" in script


@pytest.mark.slow
def test_jobs_are_forked_before_jax_has_started():
    code = f"import {', '.join(preloading.MODULES)}, jax._src.xla_bridge as bridge\n"
    assert python(code + "print(bridge.backends_are_initialized())") == "False\n"
