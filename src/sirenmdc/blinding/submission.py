"""`submission.zip`: the fits, frozen and bound to their challenge by hash."""

import json
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, ValidationError

from sirenmdc.arrays import Array
from sirenmdc.blinding.challenge import RECORD, Challenge, observed_snr
from sirenmdc.blinding.entries import read_fits
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.bench import Bench
from sirenmdc.io.files import existing, replacing, sha256
from sirenmdc.io.posterior import Posterior

MAX_BYTES = 2_000_000_000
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


def freeze(public: Path, fits: Mapping[str, Path], output: Path, bench: Path | None = None) -> None:
    """`fits` maps names within the archive, all under fits/ or entries/, to posterior files."""
    challenge = Challenge.read(public)
    paths = {f"public/{name}": public / name for name in (RECORD, challenge.record.truth_file)}
    files = {name: path.read_bytes() for name, path in (paths | dict(fits)).items()}
    files[_SNR] = _snr_file(public)
    if bench:
        Bench.read(bench)
        files[_BENCH] = bench.read_bytes()
    read_fits(files, challenge)
    hashes = {name: sha256(data) for name, data in files.items()}
    files[_MANIFEST] = _Manifest(challenge_id=challenge.id, files=hashes).to_bytes()
    with replacing(output) as partial, ZipFile(partial, "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data)


def read_submission(path: Path) -> Submission:
    """Check every hash. Nothing is extracted to disk."""
    files = _unpack(path)
    try:
        manifest = _Manifest.model_validate_json(files[_MANIFEST])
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
    except ValidationError:
        raise UserError(f"{path} is damaged or of a later release; upgrade sirenmdc") from None
    if challenge.id != manifest.challenge_id:
        raise UserError(f"{RECORD} was changed after freezing; ask for {path.name} again")
    if sha256(sealed_truth) != sealed_hash:
        raise UserError(f"{truth_file} was changed after sealing; ask for {path.name} again")
    fits = read_fits(files, challenge)
    snr, bench = None, Bench.read(files[_BENCH]) if _BENCH in files else None
    if _SNR in files:
        with hdf5.reading(files[_SNR], "snr") as file:
            snr = file["snr"][:]
    return Submission(manifest.submission_id, challenge, sealed_truth, fits, snr, bench)


def _snr_file(public: Path) -> bytes:
    with hdf5.writing(buffer := BytesIO(), "snr", {}) as file:
        hdf5.put(file, {"snr": observed_snr(public)})
    return buffer.getvalue()


def _unpack(path: Path) -> dict[str, bytes]:
    try:
        with ZipFile(existing(path)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len({member.filename for member in members}) < len(members):
                raise UserError(f"{path} holds two files of one name; it is refused")
            if sum(member.file_size for member in members) > MAX_BYTES:
                raise UserError(f"{path} unpacks to over {MAX_BYTES // 10**9} GB; it is refused")
            for name in archive.namelist():
                if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                    raise UserError(f"{path} holds {name!r}, outside its folder; it is refused")
            return {member.filename: archive.read(member) for member in members}
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise UserError(f"{path} is truncated or damaged ({error}); ask for it again") from None
