"""Commit the public folder, deliver the envelope, and only then destroy the truth.

A kill at any point leaves either no `public/`, and a vault to seal from again, or a whole one.
`finish` can be repeated, and every start of the workflow calls it.
"""

import shutil
import sys
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sirenmdc import __version__
from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.challenge import (
    ENVELOPE,
    OBSERVATIONS,
    OPEN_TRUTH,
    RECORD,
    Challenge,
    Layout,
    Record,
    check_unchanged,
)
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import locked, sha256, sync, write_bytes

PARCEL_ID = "challenge-id.txt"
"""The last file of a parcel to be written."""


def locked_settings(config: Config) -> dict[str, Any]:
    """What may not change after the draw. Keys count by their fingerprints, wherever they lie."""
    fingerprints = {keys.fingerprint(keys.read_public(p)) for p in config.custodian.public_key}
    return config.generation() | {"custodian.public_key": sorted(fingerprints)}


def delivery_folders(config: Config, layout: Layout) -> list[Path]:
    return (config.custodian.folder or [layout.outbox]) if config.blind else []


def check_deliverable(folders: list[Path], layout: Layout) -> None:
    own_folders = layout.public, layout.secret, layout.staging
    for folder in folders:
        if any(folder.resolve().is_relative_to(own.resolve()) for own in own_folders):
            raise UserError(f"custodian.folder: {folder} is the challenge's own; choose another")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise _undeliverable(folder, error) from error


def commit(config: Config, layout: Layout, observed: Path) -> None:
    """Make `public/` appear, whole, in one rename. Once it is there, this does nothing."""
    with _lock(layout):
        if layout.public.exists():
            return
        vault = Vault(layout.secret)
        prepared = {name: data.tobytes() for name, data in vault.read(observed).items()}
        files = {OBSERVATIONS: prepared["observations"]}
        custodians = [keys.read_public(path) for path in config.custodian.public_key]
        check_unchanged(vault.settings()["locked"], locked_settings(config))
        if config.blind:
            files[ENVELOPE] = envelope.seal(prepared["truth"], custodians)
        else:
            files[OPEN_TRUTH] = prepared["truth"]
        record = Record(
            sirenmdc_version=__version__,
            settings=vault.settings()["locked"],
            catalog_defaults={
                "samples": config.pe.samples,
                "sampler": config.pe.sampler,
                "seed": config.seed,
            },
            commitment=sha256(prepared["truth"]),
            files={name: sha256(data) for name, data in files.items()},
        )
        files[RECORD] = record.model_dump_json(indent=2).encode()
        shutil.rmtree(layout.staging, ignore_errors=True)
        for name, data in files.items():
            write_bytes(layout.staging / name, data)
            (layout.staging / name).chmod(0o444)
        layout.staging.rename(layout.public)
        sync(layout.root)


def finish(config: Config, layout: Layout) -> Challenge:
    """Check the sealed files, and complete whatever is left of delivery and wipe."""
    with _lock(layout):
        challenge = Challenge.read(layout.public)
        if layout.marker.exists() and layout.marker.read_text().strip() != challenge.id:
            raise UserError(
                f"{layout.public / RECORD} is not the one named in {layout.marker}; restore it"
            )
        # The vault outlives delivery, so its absence is the proof that delivery took place.
        vault = Vault(layout.secret)
        folders = delivery_folders(config, layout)
        if not vault.exists:
            folders = [f for f in config.custodian.folder if _is_owed(challenge, f)]
        check_deliverable(folders, layout)
        for folder in folders:
            _deliver(challenge, layout.public, folder)
        vault.destroy()
        if not layout.marker.exists():
            write_bytes(layout.marker, f"{challenge.id}\n".encode())
        return challenge


def _deliver(challenge: Challenge, public: Path, folder: Path) -> None:
    files = {name: (public / name).read_bytes() for name in (ENVELOPE, RECORD)}
    files[PARCEL_ID] = f"{challenge.id}\n".encode()
    parcel = _parcel(challenge, folder)
    try:
        for name, data in files.items():
            write_bytes(parcel / name, data)
            if (parcel / name).read_bytes() != data:
                raise OSError("the copy differs")
        sync(folder)
    except OSError as error:
        raise _undeliverable(folder, error) from error
    print(f"Sealed as {challenge.id}\nThe custodian's copy is in {parcel}", file=sys.stderr)


def _is_owed(challenge: Challenge, folder: Path) -> bool:
    """Whether a folder lacks its parcel after the wipe. One that is gone stops nothing."""
    if not folder.is_dir():
        print(
            f"note: {folder} does not exist; make it, to get a copy of the envelope",
            file=sys.stderr,
        )
    return folder.is_dir() and not (_parcel(challenge, folder) / PARCEL_ID).exists()


def _parcel(challenge: Challenge, folder: Path) -> Path:
    return folder / challenge.id[:16]


def _undeliverable(folder: Path, error: OSError) -> UserError:
    return UserError(
        f"cannot deliver the envelope to {folder} ({error.strerror or error}); "
        "mend custodian.folder and run again: nothing is lost"
    )


def _lock(layout: Layout) -> AbstractContextManager[int]:
    return locked(layout.root / ".seal.lock", wait=True)
