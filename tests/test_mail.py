"""Delivery to a real SMTP server on this machine, with TLS and a password."""

import socket
import ssl
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from sirenmdc.blinding import envelope, keys
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.custodian import PASSWORD_VARIABLE
from sirenmdc.errors import UserError

SIZE_LIMIT = 16_000
FIRST, SECOND = "first@example.org", "second@example.org"


class Inbox:
    def __init__(self):
        self.messages, self.full, self.unknown = {}, set(), set()

    async def handle_RCPT(self, server, session, parcel, address, options):
        if address in self.unknown:
            return "550 no such user"
        parcel.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, parcel):
        (address,) = parcel.rcpt_tos
        if address in self.full:
            return "552 mailbox full"
        message = message_from_bytes(parcel.content, policy=policy.default)
        self.messages.setdefault(address, []).append(message)
        return "250 OK"

    def file(self, address, name):
        parts = [part for message in self.messages[address] for part in message.iter_attachments()]
        named = {p.get_filename(): p.get_content() for p in parts if name in p.get_filename()}
        return b"".join(named[key] for key in sorted(named))


@pytest.fixture
def server(tmp_path, monkeypatch):
    authority, controllers = trustme.CA(), []
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    monkeypatch.setenv(PASSWORD_VARIABLE, "open sesame")

    def start(security="starttls"):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        options = {
            "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": context, "auth_require_tls": False},
            "none": {"auth_require_tls": False},
        }[security]

        def authenticator(*arguments):
            return AuthResult(success=arguments[-1].password == b"open sesame", handled=False)

        options |= {"authenticator": authenticator, "data_size_limit": SIZE_LIMIT}
        controllers.append(Controller(inbox := Inbox(), "127.0.0.1", port, **options))
        controllers[-1].start()
        return inbox, {
            "to": [FIRST, SECOND],
            "sender": "organiser@example.org",
            "user": "organiser",
            "host": "127.0.0.1",
            "port": port,
            "security": "tls" if security == "tls" else "starttls",
            "certificates": tmp_path / "authority.pem",
        }

    yield start
    for controller in controllers:
        controller.stop()


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_envelope_arrives_in_parts_that_the_server_allows(
    server, organiser, key_pair, security
):
    inbox, mail = server(security)
    run = organiser(custodian={"public_key": key_pair[1], "mail": mail})
    truth, challenge = run.simulate(), run.run()
    assert len(truth) > SIZE_LIMIT
    for address in FIRST, SECOND:
        sealed = inbox.file(address, "envelope.bin")
        assert envelope.unseal(sealed, keys.read_private(key_pair[0])) == truth
        assert f"--expect {challenge.id}" in inbox.messages[address][0].get_body().get_content()
    assert not run.layout.secret.exists()
    inbox.messages.clear()
    run.run()
    assert not inbox.messages
    files = [path for path in run.layout.root.rglob("*") if path.is_file()]
    assert not any(b"sesame" in path.read_bytes() for path in files)


def test_an_address_added_after_sealing_is_mailed_but_never_blocks(server, organiser, key_pair):
    inbox, mail = server()
    organiser().run()
    run, inbox.full = organiser(custodian={"public_key": key_pair[1], "mail": mail}), {FIRST}
    run.run()
    assert set(inbox.messages) == {SECOND}


def test_a_bounce_keeps_the_truth_and_the_run_resumes(server, organiser, key_pair):
    inbox, mail = server()
    run = organiser(custodian={"public_key": key_pair[1], "mail": mail})
    truth, inbox.full = run.simulate(), {SECOND}
    with pytest.raises(UserError, match=r"mailbox full.*nothing is lost"):
        run.run()
    assert Vault(run.layout.secret).exists
    assert not run.layout.marker.exists()
    inbox.full, sent = set(), len(inbox.messages[FIRST])
    run.run()
    assert len(inbox.messages[FIRST]) == sent
    sealed = inbox.file(SECOND, "envelope.bin")
    assert envelope.unseal(sealed, keys.read_private(key_pair[0])) == truth
    assert not run.layout.secret.exists()


@pytest.mark.parametrize(
    ("security", "change", "password", "words"),
    [
        ("none", {}, "open sesame", "STARTTLS"),
        ("starttls", {"certificates": None}, "open sesame", "certificate verify failed"),
        ("starttls", {}, "wrong", "535"),
        ("starttls", {}, "", PASSWORD_VARIABLE),
        ("starttls", {"to": "nobody@example.org"}, "open sesame", "no such user"),
        ("starttls", {"to": "a@example.org\nBcc: b"}, "open sesame", "one plain address"),
        ("starttls", {"password": "open sesame"}, "", "gets copied"),
    ],
)
def test_mail_that_cannot_work_is_refused_before_the_draw(
    server, organiser, key_pair, tmp_path, monkeypatch, security, change, password, words
):
    inbox, mail = server(security)
    inbox.unknown = {"nobody@example.org"}
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    with pytest.raises(UserError, match=words):
        organiser(custodian={"public_key": key_pair[1], "mail": mail | change}).run()
    assert not inbox.messages
    assert not (tmp_path / "challenge/secret").exists()
