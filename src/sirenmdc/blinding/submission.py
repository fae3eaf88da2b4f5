"""`submission.zip`: the fits, frozen and bound to their challenge by hash."""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Literal, NamedTuple
from zipfile import ZipFile, ZipInfo

from pydantic import BaseModel

from sirenmdc.arrays import Array
from sirenmdc.blinding import archive
from sirenmdc.blinding.challenge import RECORD, Challenge, observed_snr
from sirenmdc.blinding.entries import read_fits
from sirenmdc.blinding.records import parse_record
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.bench import Bench
from sirenmdc.io.files import replacing, sha256
from sirenmdc.io.posterior import Posterior

_MANIFEST, _SNR, _BENCH = "manifest.json", "data/snr.h5", "data/bench.h5"


class _Manifest(BaseModel):
    format_version: Literal[1] = 1
    challenge_id: str
    files: dict[str, str]  # their SHA-256

    def to_bytes(self) -> bytes:
        return json.dumps(self.model_dump(), indent=2, sort_keys=True).encode()

    @property
    def submission_id(self) -> str:
        """It covers the challenge and the fits. Adding timings does not make a new submission."""
        files = {name: digest for name, digest in self.files.items() if name not in (_SNR, _BENCH)}
        return sha256(self.model_copy(update={"files": files}).to_bytes())


class Submission(NamedTuple):
    id: str
    challenge: Challenge
    sealed_truth: bytes  # the envelope; for an open challenge, the truth file itself
    fits: list[Posterior]
    observed_snr: Array | None  # by public row
    bench: Bench | None
    hashes: dict[str, str]  # of the files that `contents` names


def contents(public: Path, fits: Mapping[str, Path], bench: Path | None) -> dict[str, Path]:
    """Return the files that a submission holds as they are, by their names within it."""
    sealed = RECORD, Challenge.read(public).record.truth_file
    paths = {f"public/{name}": public / name for name in sealed} | dict(fits)
    return paths | ({_BENCH: bench} if bench else {})


def freeze(public: Path, fits: Mapping[str, Path], output: Path, bench: Path | None = None) -> str:
    """Write a submission, and return its ID.

    `fits` maps names within the archive, all under fits/ or entries/, to posterior files.
    """
    challenge, paths = Challenge.read(public), contents(public, fits, bench)
    archive.check_size(output, [path.stat().st_size for path in paths.values()])
    files = {name: path.read_bytes() for name, path in paths.items()} | {_SNR: _snr_file(public)}
    if bench:
        Bench.read(bench)
    read_fits(files, challenge)
    hashes = {name: sha256(data) for name, data in files.items()}
    manifest = _Manifest(challenge_id=challenge.id, files=hashes)
    files[_MANIFEST] = manifest.to_bytes()
    archive.check_size(output, list(map(len, files.values())))
    with replacing(output) as partial, ZipFile(partial, "w") as written:
        for name, data in files.items():
            written.writestr(ZipInfo(name), data)
    return manifest.submission_id


def read_submission(path: Path) -> Submission:
    """Check every hash. Nothing is extracted to disk."""
    files = archive.unpack(path)
    try:
        manifest = parse_record(_Manifest, files[_MANIFEST], f"{_MANIFEST} in {path}")
        for name in sorted({*files, *manifest.files} - {_MANIFEST}):
            if sha256(files[name]) != manifest.files.get(name):
                raise UserError(f"{name!r} was changed after freezing; ask for {path.name} again")
        challenge = Challenge.parse(files[f"public/{RECORD}"])
        truth_file = challenge.record.truth_file
        sealed_truth, sealed_hash = (
            files[f"public/{truth_file}"],
            challenge.record.files[truth_file],
        )
    except KeyError as error:
        raise UserError(f"{path} lacks {error}; ask for the submission again") from None
    if challenge.id != manifest.challenge_id:
        raise UserError(f"{RECORD} was changed after freezing; ask for {path.name} again")
    if sha256(sealed_truth) != sealed_hash:
        raise UserError(f"{truth_file} was changed after sealing; ask for {path.name} again")
    fits = read_fits(files, challenge)
    snr, bench = None, Bench.read(files[_BENCH]) if _BENCH in files else None
    if _SNR in files:
        with hdf5.reading(files[_SNR], "snr") as file:
            snr = file["snr"][:]
    hashes = {name: digest for name, digest in manifest.files.items() if name != _SNR}
    return Submission(manifest.submission_id, challenge, sealed_truth, fits, snr, bench, hashes)


def _snr_file(public: Path) -> bytes:
    with hdf5.writing(buffer := BytesIO(), "snr", {}) as file:
        hdf5.put(file, {"snr": observed_snr(public)})
    return buffer.getvalue()
