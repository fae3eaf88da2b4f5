"""On a stored submission of format version 1, which every later release must open."""

import json
import shutil
from hashlib import sha256
from io import BytesIO
from zipfile import ZipFile

import h5py
import pytest

from sirenmdc.blinding.submission import read_submission
from sirenmdc.pipeline import reporting

FIT = "fits/snr40/mc/posterior.h5"


@pytest.fixture
def stored(data, tmp_path):
    return shutil.copytree(data / "format-1", tmp_path / "stored")


@pytest.fixture
def unblind(cli, stored, tmp_path):
    def call(*options, archive=stored / "submission.zip", key=stored / "test-key.pem"):
        return cli("unblind", archive, "--key", key, "--out", tmp_path / "out", *options)

    return call


def edited(stored, name, edit, mend_manifest=False):
    with ZipFile(stored / "submission.zip") as archive:
        files = {member: archive.read(member) for member in archive.namelist()}
    files[name] = edit(files.get(name))
    if mend_manifest:
        manifest = json.loads(files["manifest.json"])
        manifest["files"][name] = sha256(files[name]).hexdigest()
        files["manifest.json"] = json.dumps(manifest).encode()
    with ZipFile(stored / "edited.zip", "w") as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return stored / "edited.zip"


def with_attributes(**attributes):
    def edit(content):
        with h5py.File(buffer := BytesIO(content), "r+") as file:
            file.attrs.update(attributes)
        return buffer.getvalue()

    return edit


def test_it_opens_whole(unblind, stored, tmp_path):
    assert unblind().status == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["truth"] == json.loads((stored / "truth.json").read_text())
    assert not summary["after_unblinding"]
    assert "origin unverified" in (tmp_path / "out/index.html").read_text()
    figures = {path.name for path in (tmp_path / "out/figures").iterdir()}
    assert figures >= {"corner.png", "corner.pdf", "hubble.png", "hubble.pdf"}


@pytest.mark.parametrize(
    ("name", "mend_manifest", "words"),
    [
        (FIT, False, "posterior.h5' was changed"),
        ("public/envelope.bin", False, "envelope.bin' was changed"),
        ("public/envelope.bin", True, "envelope.bin was changed"),
        ("public/challenge.json", True, "challenge.json was changed"),
        ("fits/added.h5", False, "added.h5"),
        ("../outside", True, "'../outside', outside its folder"),
        ("/etc/outside", True, "outside its folder"),
        ("..\\outside", True, "outside its folder"),
    ],
)
def test_a_changed_file_is_refused_by_name(unblind, stored, tmp_path, name, mend_manifest, words):
    archive = edited(stored, name, lambda content: (content or b"") + b" ", mend_manifest)
    assert unblind(archive=archive).is_refusal(words)
    assert not list(tmp_path.glob("out/*"))


def with_dataset(make):
    def edit(content):
        with h5py.File(buffer := BytesIO(content), "r+") as file:
            make(file["samples"])
        return buffer.getvalue()

    return edit


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (with_attributes(method="=1+1"), "plain names"),
        (with_attributes(variant="$\\x$"), "plain names"),
        (with_dataset(lambda group: group.pop("H0")), "not a whole fit"),
        (with_dataset(lambda group: group.create_dataset("x", 10**12, "f8")), "more data"),
        (with_dataset(lambda g: g.create_dataset("x", 9, "u1", external="key.pem")), "more data"),
        (with_dataset(lambda group: group.update(x=h5py.ExternalLink("a.h5", "/"))), "more data"),
    ],
)
def test_a_fit_that_is_not_what_it_seems_is_refused(unblind, stored, edit, words):
    assert unblind(archive=edited(stored, FIT, edit, mend_manifest=True)).is_refusal(FIT, words)


def test_an_archive_that_claims_an_absurd_size_is_refused_unread(unblind, stored):
    with ZipFile(stored / "submission.zip", "a") as archive:
        archive.writestr("data/more", b"0")
        archive.getinfo("data/more").file_size = 10**12
    assert unblind().is_refusal("submission.zip unpacks to over 2 GB")


def test_other_refusals(unblind, stored, key_pair):
    assert unblind(key=key_pair[0]).is_refusal("wrong key")
    assert unblind(key=key_pair[1]).is_refusal("not a private key")
    assert unblind("--expect", "0" * 64).is_refusal("sealed again")
    foreign = edited(stored, FIT, with_attributes(challenge_id="0" * 64), mend_manifest=True)
    assert unblind(archive=foreign).is_refusal("another challenge")
    foreign.write_bytes(foreign.read_bytes()[:-100])
    assert unblind(archive=foreign).is_refusal("truncated")


def test_a_later_submission_is_marked_and_its_failed_fit_listed_as_text(
    unblind, stored, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(reporting, "write_report", lambda *_: tmp_path)
        unblind()
    failed = with_attributes(converged=False, failure="<script>no</script>")
    assert unblind(archive=edited(stored, FIT, failed, mend_manifest=True)).status == 0
    page = (tmp_path / "out/index.html").read_text()
    assert "after unblinding" in page
    assert "&lt;script&gt;no" in page
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (len(summary["fits"]), len(summary["failed_fits"])) == (0, 1)


def test_a_fit_changed_with_its_manifest_fails_the_submissions_id(
    unblind, stored, tmp_path, monkeypatch
):
    shown = []
    monkeypatch.setattr(reporting, "write_report", lambda _, facts, *__: shown.append(facts))
    announced = read_submission(stored / "submission.zip")
    ids = "--expect", announced.challenge.id, "--expect-submission", announced.id.upper()
    changed = edited(stored, FIT, with_attributes(wall_time_s=1.0), mend_manifest=True)
    assert unblind(*ids, archive=changed).is_refusal("changed after freezing", announced.id)
    assert unblind("--expect", announced.id).is_refusal("--expect-submission")
    assert not (stored / "test-key.pem.opened.json").exists()
    assert unblind(*ids).status == unblind(*ids[:2]).status == 0
    assert [(one.origin_verified, one.submission_verified) for one in shown] == [
        (True, True),
        (True, False),
    ]
