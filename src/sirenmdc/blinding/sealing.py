"""Commit the public folder, deliver the envelope, and only then destroy the truth.

A kill at any point leaves either no `public/`, and a vault to seal from again, or a whole one.
`finish` can be repeated, and every start of the workflow calls it.
"""

import shutil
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
from sirenmdc.blinding.delivery import deliver
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, locked, sha256, sync, write_bytes


def locked_settings(config: Config) -> dict[str, Any]:
    """What may not change after the draw. Keys count by their fingerprints, wherever they lie."""
    fingerprints = {keys.fingerprint(keys.read_public(p)) for p in config.custodian.public_key}
    # A user's own model and posterior count by their content too, until sealing is done with them.
    own: dict[str, Any] = {}
    if not config.fiducial.simulated.is_built_in:
        own["fiducial.model's code"] = config.fiducial.simulated.hashes()
    if config.fiducial.posterior:
        own["fiducial.posterior's SHA-256"] = sha256(existing(config.fiducial.posterior))
    return config.generation() | own | {"custodian.public_key": sorted(fingerprints)}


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
            catalog_defaults=config.catalog(),
            draw_bounds=vault.settings().get("draw_bounds"),
            draw_deviations=vault.settings().get("draw_deviations"),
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
        deliver(config, layout, challenge, again=not vault.exists)
        vault.destroy()
        if not layout.marker.exists():
            write_bytes(layout.marker, f"{challenge.id}\n".encode())
        return challenge


def _lock(layout: Layout) -> AbstractContextManager[int]:
    return locked(layout.root / ".seal.lock", wait=True)
