"""The envelope: bytes that any one of the custodians can open.

    header line | a wrapped key for each custodian | body | SHA-256 of all that

The header is JSON. Each wrapped key is the body's key under HPKE (RFC 9180), whose `info` holds
the header's hash. The body is ChaCha20-Poly1305, and authenticates all that precedes it. The
closing checksum only tells damage from a wrong key; the challenge ID is what proves the origin.
"""

import json
from collections.abc import Sequence
from hashlib import sha256

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from sirenmdc.blinding.keys import fingerprint
from sirenmdc.blinding.records import parse_mapping
from sirenmdc.errors import UserError

FORMAT_VERSION = 1
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_WRAPPED_BYTES = 32 + 32 + 16
_CHECKSUM_BYTES = 32
_NONCE = bytes(12)
"""The body's key is fresh, and used once."""
_CHANGED = "the envelope was changed after sealing; use the copy that was delivered then"


def seal(secret: bytes, custodians: Sequence[X25519PublicKey]) -> bytes:
    fields = {"kind": "envelope", "format_version": FORMAT_VERSION}
    header = json.dumps(fields | {"custodians": list(map(fingerprint, custodians))}).encode()
    key = ChaCha20Poly1305.generate_key()
    wrapped = b"".join(_SUITE.encrypt(key, public, info=_info(header)) for public in custodians)
    front = header + b"\n" + wrapped
    content = front + ChaCha20Poly1305(key).encrypt(_NONCE, secret, front)
    return content + sha256(content).digest()


def unseal(envelope: bytes, private: X25519PrivateKey) -> bytes:
    content, checksum = envelope[:-_CHECKSUM_BYTES], envelope[-_CHECKSUM_BYTES:]
    if sha256(content).digest() != checksum:
        raise UserError(_CHANGED)
    header, _, rest = content.partition(b"\n")
    try:
        fields = parse_mapping(header, "the envelope's header")
        if (version := fields["format_version"]) != FORMAT_VERSION:
            raise UserError(f"the envelope's format version {version} is unknown; upgrade sirenmdc")
        custodians, mine = fields["custodians"], fingerprint(private.public_key())
        if mine not in custodians:
            raise UserError(
                f"wrong key: {mine} does not open this envelope; use {' or '.join(custodians)}"
            )
        wrapped = rest[custodians.index(mine) * _WRAPPED_BYTES :][:_WRAPPED_BYTES]
        key = _SUITE.decrypt(wrapped, private, info=_info(header))
        start = len(header) + 1 + len(custodians) * _WRAPPED_BYTES
        return ChaCha20Poly1305(key).decrypt(_NONCE, content[start:], content[:start])
    except InvalidTag, ValueError, KeyError, TypeError:
        raise UserError(_CHANGED) from None


def _info(header: bytes) -> bytes:
    return b"sirenmdc envelope " + sha256(header).digest()
