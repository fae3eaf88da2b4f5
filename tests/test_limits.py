"""Input past a limit is refused in one line, within 10 s, by a process held to 4 GB."""

import gzip
import io
import shutil
import struct
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from conftest import Outcome

from sirenmdc.config import resources
from sirenmdc.errors import UserError
from sirenmdc.io.documents import parse_json, parse_yaml
from sirenmdc.io.posterior import Posterior

UNDER_CAPS = "sh", "-c", 'ulimit -v 3900000 && ulimit -t 10 && exec "$@"', "sh"


@pytest.fixture
def capped(tmp_path):
    """The time limit is on the processor's time, so that a busy machine does not fail it."""

    def call(*arguments):
        command = [sys.executable, "-m", "sirenmdc", *map(str, arguments), f"--out={tmp_path}/out"]
        done = subprocess.run([*UNDER_CAPS, *command], capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call


def declaring(source, path, rows):
    """A copy whose long datasets declare that many rows, and hold none."""
    with h5py.File(shutil.copyfile(source, path), "r+") as file:
        for name in [name for name in file if len(file[name]) > 1000]:
            del file[name]
            file.create_dataset(name, (rows,), "f4", chunks=(4096,), fillvalue=1)
        if "offsets" in file:
            file["offsets"][-1] = rows
        else:
            file.attrs["total_generated"] = 10.0 * rows
    return path


@pytest.mark.parametrize(
    ("kind", "rows", "words"),
    [
        ("events", 10**11, "past the limit"),
        ("injections", 10**11, "past the limit"),
        ("events", 10**9, "50 times"),
    ],
)
def test_a_catalogue_that_declares_too_many_rows(capped, data, tmp_path, kind, rows, words):
    files = {name: data / f"{name}.h5" for name in ("events", "injections")}
    files[kind] = declaring(files[kind], tmp_path / "huge.h5", rows)
    options = [f"--{name}={path}" for name, path in files.items()]
    assert capped("fit", *options).is_refusal("huge.h5", words)
    assert capped("import", files[kind]).is_refusal("huge.h5", words)


def test_a_posterior_that_declares_too_many_rows(capped, tmp_path):
    Posterior({}, {}, {}, {}, {"converged": True}).write(path := tmp_path / "huge.h5")
    with h5py.File(path, "r+") as file:
        file.create_dataset("samples/H0", (10**11,), "f8", chunks=(4096,))
    assert capped("export", "--posterior", path, "--format=csv").is_refusal("past the limit")


def merge_keys():
    levels = (f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}" for n in range(1, 12))
    return "\n".join(["a0: &a0 {x: 1}", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (merge_keys(), "merge keys"),
        ("seed: " + "[" * 5000 + "]" * 5000, "50 levels"),
        ("seed: &a [*a]", "50 levels"),
        ("seed: 2020-13-45", "date"),
        ("seed: " + "1" * 5000, "number"),
        ("#" * 200_000, "100 kB"),
    ],
    ids=["merges", "deep", "endless", "date", "digits", "long"],
)
def test_a_config_past_a_limit(capped, tmp_path, text, words):
    (path := tmp_path / "config.yaml").write_text(text)
    assert capped("run", path).is_refusal("config.yaml", words)


def test_a_setting_on_the_command_line_has_the_same_limits(cli, tmp_path):
    (path := tmp_path / "config.yaml").write_text("blind: false")
    outcome = cli("run", path, "--set", "seed=2020-13-45", "--out", tmp_path / "out")
    assert outcome.is_refusal("--set seed", "date")


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_the_depth_is_limited_where_it_is_stated_to_be(parse):
    assert parse("[" * 50 + "]" * 50, "it")
    with pytest.raises(UserError, match="50 levels"):
        parse("[" * 51 + "]" * 51, "it")


def test_ordinary_aliases_and_merge_keys_work():
    assert parse_yaml("a: &a {x: 1}\nb: {<<: *a, y: 2}", "it")["b"] == {"x": 1, "y": 2}


def deep_json(path):
    path.write_text('{"a":' * 9000 + "1" + "}" * 9000)


def deep_prior(path):
    with h5py.File(path, "w") as file:
        file.update({"posterior/mass_1": [1.0], "priors": "[" * 9000 + "]" * 9000})


def gzip_of_blanks(path):
    path.write_bytes(gzip.compress(b" " * 10**7) * 300)


def npz_of(path, content, method):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("mass_1.npy", content)


def bzip2_that_understates(path):
    npz_of(path, bytes(10**7), zipfile.ZIP_BZIP2)
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 10**7), struct.pack("<I", 100)))


def npz_that_overstates(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    npz_of(path, content.getvalue(), zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (deep_json, "50 levels"),
        (deep_prior, "50 levels"),
        (gzip_of_blanks, "50 times"),
        (bzip2_that_understates, "numpy.savez"),
        (npz_that_overstates, "declares more"),
    ],
)
def test_another_programs_file_past_a_limit(capped, tmp_path, write, words):
    write(path := tmp_path / "theirs")
    assert capped("import", path).is_refusal("theirs", words)


def test_plain_snakemake_holds_a_config_to_the_same_limits(tmp_path):
    (path := tmp_path / "config.yaml").write_text(merge_keys())
    options = "--snakefile", resources.root() / "Snakefile", "--directory", tmp_path
    command = [sys.executable, "-m", "snakemake", "--dry-run", *options, "--configfile", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "merge keys" in done.stderr.splitlines()[-1]
