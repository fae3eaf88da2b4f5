"""The custodian's parcel, and getting it to every folder and address."""

import sys
import tempfile
from pathlib import Path

from sirenmdc.blinding import mail
from sirenmdc.blinding.challenge import ENVELOPE, RECORD, Challenge, Layout
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import sync, write_bytes

_ID_FILE = "challenge-id.txt"
"""The last file of a parcel to be written."""


def delivered_id(folder: Path, challenge_id: str) -> Path:
    """The file in which a delivery folder has the ID."""
    return folder / challenge_id[:16] / _ID_FILE


def check_deliverable(config: Config, layout: Layout) -> None:
    _check_folders(_folders(config, layout), layout)
    if config.custodian.mail:
        mail.check(config.custodian.mail)


def deliver(config: Config, layout: Layout, challenge: Challenge, *, again: bool) -> None:
    """With `again`, delivery has succeeded before, and only what was named since is owed."""
    folders, settings = _folders(config, layout), config.custodian.mail
    if again:
        folders = [folder for folder in config.custodian.folder if _is_owed(challenge, folder)]
    _check_folders(folders, layout)
    for folder in folders:
        _copy(challenge, _parcel(challenge, layout), folder)
    receipts = layout.receipts.read_text().splitlines() if layout.receipts.exists() else []
    for address in settings.to if settings else []:
        if settings and (receipt := f"{challenge.id} {address}") not in receipts:
            try:
                mail.send(settings, address, challenge.id, _parcel(challenge, layout))
            except UserError as error:
                if not again:
                    raise
                print(f"note: {address} has no copy yet: {error}", file=sys.stderr)
                continue
            receipts.append(receipt)
            write_bytes(layout.receipts, "\n".join([*receipts, ""]).encode())
            print(f"The custodian's copy was mailed to {address}", file=sys.stderr)


def _folders(config: Config, layout: Layout) -> list[Path]:
    """There is one even with mail, which can still be lost after the server has taken it."""
    return (config.custodian.folder or [layout.outbox]) if config.blind else []


def _parcel(challenge: Challenge, layout: Layout) -> dict[str, bytes]:
    files = {name: (layout.public / name).read_bytes() for name in (ENVELOPE, RECORD)}
    return files | {_ID_FILE: f"{challenge.id}\n".encode()}


def _check_folders(folders: list[Path], layout: Layout) -> None:
    own_folders = layout.public, layout.secret, layout.staging
    for folder in folders:
        if any(folder.resolve().is_relative_to(own.resolve()) for own in own_folders):
            raise UserError(f"custodian.folder: {folder} is the challenge's own; choose another")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise _undeliverable(folder, error) from error


def _copy(challenge: Challenge, files: dict[str, bytes], folder: Path) -> None:
    parcel = delivered_id(folder, challenge.id).parent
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
    return folder.is_dir() and not delivered_id(folder, challenge.id).exists()


def _undeliverable(folder: Path, error: OSError) -> UserError:
    return UserError(
        f"cannot deliver the envelope to {folder} ({error.strerror or error}); "
        "mend custodian.folder and run again: nothing is lost"
    )
