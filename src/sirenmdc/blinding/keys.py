"""Custodians' X25519 keys, stored as PEM."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from sirenmdc.errors import UserError
from sirenmdc.io.files import create_private, existing, sha256, write_bytes


def generate(folder: Path) -> tuple[Path, Path]:
    """Write custodian.key and custodian.pub. An existing key is never replaced."""
    private, public = folder / "custodian.key", folder / "custodian.pub"
    for path in private, public:
        if path.exists():
            raise UserError(f"{path} exists, and envelopes may depend on it; choose another folder")
    key = X25519PrivateKey.generate()
    unencrypted = serialization.NoEncryption()
    create_private(private, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, unencrypted))
    write_bytes(
        public, key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    )
    return private, public


def read_public(path: Path) -> X25519PublicKey:
    try:
        key = serialization.load_pem_public_key(existing(path).read_bytes())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, X25519PublicKey):
        raise UserError(f"{path} is not a public key; give the custodian.pub from `keygen`")
    return key


def read_private(path: Path) -> X25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(existing(path).read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, X25519PrivateKey):
        raise UserError(f"{path} is not a private key; give the custodian.key from `keygen`")
    return key


def fingerprint(key: X25519PublicKey) -> str:
    return sha256(key.public_bytes_raw())[:32]
