"""Custodians' X25519 keys, stored as PEM."""

import os
import sys
import unicodedata
from getpass import getpass
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from sirenmdc.errors import UserError
from sirenmdc.io.files import create_private, existing, sha256, write_bytes

PASSPHRASE_VARIABLE = "SIRENMDC_PASSPHRASE"
_SHORTEST, _LONGEST = 12, 250


def generate(folder: Path, *, protected: bool = False) -> tuple[Path, Path]:
    """Write custodian.key and custodian.pub. An existing key is never replaced."""
    private, public = folder / "custodian.key", folder / "custodian.pub"
    for path in private, public:
        if path.exists():
            raise UserError(f"{path} exists, and envelopes may depend on it; choose another folder")
    key = X25519PrivateKey.generate()
    encryption = (
        serialization.BestAvailableEncryption(_new_passphrase())
        if protected
        else serialization.NoEncryption()
    )
    create_private(private, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))
    write_bytes(
        public, key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    )
    return private, public


def read_public(path: Path) -> X25519PublicKey:
    try:
        key = serialization.load_pem_public_key(existing(path).read_bytes())
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, X25519PublicKey):
        raise UserError(f"{path} is not a public key; give the custodian.pub from `keygen`")
    return key


def read_private(path: Path) -> X25519PrivateKey:
    text = existing(path).read_bytes()
    password = _passphrase(f"Passphrase of {path}: ") if b"BEGIN ENCRYPTED" in text else None
    try:
        key = serialization.load_pem_private_key(text, password)
    except ValueError, TypeError, UnsupportedAlgorithm:
        if password is not None:
            raise UserError(f"wrong passphrase for {path}; try again") from None
        key = None
    if not isinstance(key, X25519PrivateKey):
        raise UserError(f"{path} is not a private key; give the custodian.key from `keygen`")
    return key


def _passphrase(prompt: str) -> bytes:
    typed = os.environ.get(PASSPHRASE_VARIABLE)
    if typed is None and not sys.stdin.isatty():
        raise UserError(
            f"there is no terminal to ask for the passphrase; set {PASSPHRASE_VARIABLE}"
        )
    # One accented letter has several encodings, and another keyboard may type another.
    return unicodedata.normalize("NFC", getpass(prompt) if typed is None else typed).encode()


def _new_passphrase() -> bytes:
    passphrase = _passphrase("New passphrase: ")
    if not _SHORTEST <= len(passphrase.decode()) <= _LONGEST:
        raise UserError(f"choose a passphrase of {_SHORTEST} to {_LONGEST} characters")
    if _passphrase("The same again: ") != passphrase:
        raise UserError("the two passphrases differ; try again")
    return passphrase


def fingerprint(key: X25519PublicKey) -> str:
    return sha256(key.public_bytes_raw())[:32]
