"""Each input past a limit is refused in one line, within 10 s of CPU time and 4 GB."""

import json
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZIP_LZMA, ZipFile

import pytest
from conftest import Outcome
from test_unblinding import FIT, edited, with_attributes

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.submission import read_submission
from sirenmdc.config import resources
from sirenmdc.errors import UserError

DEEP = "[" * 100_000 + "]" * 100_000


def capped(*arguments):
    """Run a command within 4 GB of memory and 10 seconds of CPU."""
    limited = ["sh", "-c", 'ulimit -v 3906250 && ulimit -t 10 && exec "$@"', "sh"]
    command = [*limited, sys.executable, "-m", "sirenmdc", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def stored(data, tmp_path):
    return shutil.copytree(data / "format-1", tmp_path / "stored")


@pytest.fixture(params=["here", pytest.param("capped", marks=pytest.mark.slow)])
def command(request, cli):
    return capped if request.param == "capped" else cli


@pytest.fixture
def unblind(command, stored):
    key, out = stored / "test-key.pem", stored / "out"
    return lambda archive: command("unblind", archive, "--key", key, "--out", out)


@pytest.mark.parametrize(
    ("method", "declared", "words"),
    [
        (ZIP_BZIP2, 10, "neither plain nor deflated"),
        (ZIP_LZMA, 10, "neither plain nor deflated"),
        (ZIP_DEFLATED, 10, "damaged"),
        (ZIP_DEFLATED, 1_900_000_000, "20 times its size"),
    ],
)
def test_a_member_that_is_not_the_size_that_it_declares(unblind, stored, method, declared, words):
    with ZipFile(stored / "submission.zip", "a") as archive:
        archive.writestr("data/more", bytes(10**7), method)
        archive.getinfo("data/more").file_size = declared
    assert unblind(stored / "submission.zip").is_refusal(words)


def test_a_submission_that_was_zipped_again_still_opens(stored):
    with (
        ZipFile(stored / "submission.zip") as plain,
        ZipFile(stored / "again.zip", "w", ZIP_DEFLATED) as packed,
    ):
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))
    first, second = (read_submission(stored / name) for name in ("submission.zip", "again.zip"))
    assert first.id == second.id
    assert first.challenge.record.draw_bounds is None


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("manifest.json", lambda _: DEEP.encode(), "50 levels"),
        ("manifest.json", lambda _: b"[" + b"[]," * 10**7 + b"[]]", "1 MB"),
        ("public/challenge.json", lambda _: DEEP.encode(), "50 levels"),
        (FIT, with_attributes(model=DEEP), "50 levels"),
        (FIT, with_attributes(settings=DEEP), "50 levels"),
    ],
)
def test_deep_or_long_json_in_a_submission(unblind, stored, name, edit, words):
    archive = edited(stored, name, edit, mend_manifest=name != "manifest.json")
    assert unblind(archive).is_refusal(name.split("/")[-1], words)


def test_deep_json_beside_the_key_or_in_a_public_folder(command, unblind, stored):
    for name in "test-key.pem.opened.json", "challenge.json":
        (stored / name).write_text(DEEP)
    assert unblind(stored / "submission.zip").is_refusal("opened.json", "50 levels")
    refusal = command("catalog", stored, "--cut", 60, "--out", stored / "events.h5")
    assert refusal.is_refusal("challenge.json", "50 levels")


def test_deep_json_in_an_envelope(stored):
    content = DEEP.encode() + b"\n"
    with pytest.raises(UserError, match="50 levels"):
        envelope.unseal(
            content + sha256(content).digest(), keys.read_private(stored / "test-key.pem")
        )


@pytest.mark.parametrize(
    ("count", "words"), [(501, "limit of 500"), (10_000, "2,000 files"), (40_000, "2,000 files")]
)
def test_too_many_entries_in_a_submission(unblind, stored, count, words):
    with ZipFile(stored / "submission.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files.pop("manifest.json"))
    files |= {f"entries/{index}.h5": b"" for index in range(count)}
    manifest["files"] = {name: sha256(data).hexdigest() for name, data in files.items()}
    with ZipFile(stored / "many.zip", "w") as archive:
        for name, data in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    assert unblind(stored / "many.zip").is_refusal(words)


@pytest.mark.parametrize(("count", "size", "words"), [(10_000, 0, "500"), (1, 10**10, "1 GB")])
def test_too_much_in_the_folder_of_entries(command, tmp_path, count, size, words):
    (tmp_path / "entries").mkdir()
    for index in range(count):
        (tmp_path / f"entries/{index}.h5").touch()
    os.truncate(tmp_path / "entries/0.h5", size)
    options = "--out", tmp_path, "--set", "blind=false"
    assert command("run", resources.preset("demo"), *options).is_refusal("entries", words)
