"""Where the truth rests between secret stages: encrypted, under a key that dies at sealing."""

import json
import os
import resource
import secrets
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sirenmdc import caches
from sirenmdc.arrays import Array
from sirenmdc.blinding.records import parse_mapping
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.files import create_private, write_bytes
from sirenmdc.randomness import generator

_KEY_BYTES, _NONCE_BYTES = 32, 12


@contextmanager
def discreet() -> Iterator[None]:
    """Leave no trace of a secret: no core dump, no compiled program, and no error's message.

    A crash is reported by its type and place only.
    """
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    caches.save_no_more_programs()
    try:
        yield
    except UserError, OSError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        raise SystemExit(f"a secret stage failed with {type(error).__name__} at {places}") from None


def _derive(key: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), _KEY_BYTES, salt=None, info=purpose.encode()).derive(key)


class Vault:
    """The key and the settings are no rule's output, so Snakemake never deletes them. Everything
    secret follows from the two: a stage that is run again gives what it gave before.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._key, self._settings = folder / "run.key", folder / "settings.json"

    @property
    def exists(self) -> bool:
        return self._key.exists()

    def files(self) -> list[Path]:
        """The vault's own files, partly written ones too. Nothing else is ever deleted."""
        own = self._key.name, self._settings.name, "*.enc"
        patterns = [form.format(name) for name in own for form in ("{}", ".{}.*.partial")]
        return [path for pattern in patterns for path in self.folder.glob(pattern)]

    def create(self, settings: Mapping[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o700)
        key = secrets.token_bytes(_KEY_BYTES)
        check = {"key_check": _derive(key, "key check").hex()}
        write_bytes(self._settings, json.dumps(dict(settings) | check).encode())
        create_private(self._key, key)

    def settings(self) -> dict[str, Any]:
        return self._open()[1]

    def derive(self, purpose: str) -> bytes:
        return _derive(self._open()[0], purpose)

    def seed(self, config: Config, purpose: str = "seed") -> bytes:
        """Return bytes that follow from the run key; in an open challenge, from the public seed."""
        return self.derive(purpose) if config.blind else generator(config.seed, purpose).bytes(32)

    def _open(self) -> tuple[bytes, dict[str, Any]]:
        """Return the key and the settings. An empty or zeroed key would give a truth to anyone."""
        key, damaged = self._key.read_bytes(), self._key
        if len(key) == _KEY_BYTES and len(set(key)) > _KEY_BYTES // 4:
            try:
                settings = parse_mapping(self._settings.read_bytes(), self._settings)
            except FileNotFoundError, UserError:
                damaged = self._settings
            else:
                # A vault of release 0.3.0 has no check value.
                if settings.get("key_check") in (None, _derive(key, "key check").hex()):
                    return key, settings
        raise UserError(
            f"{damaged} is damaged, and nothing is sealed yet; "
            f"delete {self.folder} and run again, to draw a new universe"
        )

    def write(self, path: Path, arrays: Mapping[str, Array]) -> None:
        buffer, nonce = BytesIO(), secrets.token_bytes(_NONCE_BYTES)
        with hdf5.writing(buffer, "secret", {}) as file:
            hdf5.put(file, arrays)
        cipher = ChaCha20Poly1305(self.derive("files"))
        create_private(path, nonce + cipher.encrypt(nonce, buffer.getvalue(), path.name.encode()))

    def read(self, path: Path) -> dict[str, Array]:
        data, cipher = path.read_bytes(), ChaCha20Poly1305(self.derive("files"))
        try:
            plain = cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], path.name.encode())
        except InvalidTag, ValueError:
            raise UserError(f"{path} is damaged; delete it and run again") from None
        with hdf5.reading(plain, "secret") as file:
            return {name: np.asarray(dataset) for name, dataset in file.items()}

    def destroy(self) -> None:
        """Overwrite the key, without which the rest is noise, and remove the files."""
        for path in self.files():
            if self._key.name in path.name:
                with path.open("r+b") as file:
                    file.write(bytes(_KEY_BYTES))
                    file.flush()
                    os.fsync(file.fileno())
            path.unlink()
        with suppress(OSError):
            self.folder.rmdir()
