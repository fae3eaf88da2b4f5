import stat
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from sirenmdc.blinding import keys
from sirenmdc.blinding.envelope import seal, unseal
from sirenmdc.errors import UserError

*CUSTODIANS, STRANGER = [X25519PrivateKey.generate() for _ in range(4)]
PUBLIC = [key.public_key() for key in CUSTODIANS]


@given(st.binary(max_size=2000))
def test_each_custodian_opens_it_alone(secret):
    envelope = seal(secret, PUBLIC)
    assert [unseal(envelope, key) for key in CUSTODIANS] == [secret] * 3


def test_a_wrong_key_is_told_from_any_changed_byte():
    envelope = seal(b"the truth", PUBLIC)
    assert b"the truth" not in envelope
    with pytest.raises(UserError, match="wrong key"):
        unseal(envelope, STRANGER)
    for i in range(len(envelope)):
        changed = bytearray(envelope)
        changed[i] ^= 1
        with pytest.raises(UserError, match="changed"):
            unseal(bytes(changed), CUSTODIANS[1])


def test_a_changed_byte_is_refused_even_under_a_mended_checksum():
    content = seal(b"the truth", PUBLIC)[:-32]
    for i in range(len(content)):
        changed = bytearray(content)
        changed[i] ^= 1
        with pytest.raises(UserError):
            unseal(bytes(changed) + sha256(changed).digest(), CUSTODIANS[1])


def test_keygen_keeps_the_key_private_and_never_replaces_it(cli, tmp_path):
    assert cli("keygen", "--out", tmp_path).status == 0
    key = tmp_path / "custodian.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    before = key.read_bytes()
    assert cli("keygen", "--out", tmp_path).is_refusal("exists")
    assert key.read_bytes() == before


def test_a_key_with_a_passphrase(cli, tmp_path, monkeypatch):
    assert cli("keygen", "--out", tmp_path, "--passphrase").is_refusal(keys.PASSPHRASE_VARIABLE)
    monkeypatch.setenv(keys.PASSPHRASE_VARIABLE, "short")
    assert cli("keygen", "--out", tmp_path, "--passphrase").is_refusal("12 to")
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv(
        keys.PASSPHRASE_VARIABLE, "caf\N{LATIN SMALL LETTER E WITH ACUTE} on the moon"
    )
    assert cli("keygen", "--out", tmp_path, "--passphrase").status == 0
    sealed = seal(b"truth", [keys.read_public(tmp_path / "custodian.pub")])
    monkeypatch.setenv(keys.PASSPHRASE_VARIABLE, "cafe\N{COMBINING ACUTE ACCENT} on the moon")
    assert unseal(sealed, keys.read_private(tmp_path / "custodian.key")) == b"truth"
    for wrong in "cafe on the moon", "":
        monkeypatch.setenv(keys.PASSPHRASE_VARIABLE, wrong)
        with pytest.raises(UserError, match="wrong passphrase"):
            keys.read_private(tmp_path / "custodian.key")
