"""Send the parcel by mail, over TLS only, in as many messages as its size needs."""

import os
import smtplib
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from sirenmdc.config.custodian import PASSWORD_VARIABLE, Mail
from sirenmdc.errors import UserError

MAX_MESSAGE_BYTES = 10_000_000
"""Servers down the line may take less than the first one says; few take less than this."""
_HEADROOM, _ENCODED_PER_BYTE = 8_000, 1.37
_MAX_MESSAGES = 100
_TIMEOUT_S = 120
_BODY = """A blinded spectral-siren challenge has been sealed, and you are its custodian.

    Challenge ID: {challenge_id}

Keep this mail. When the submission comes, open it with

    sirenmdc unblind submission.zip --key custodian.key --expect {challenge_id} --out unblinded

The attachments are a spare copy, which unblinding does not need. Those that end in a number are
parts of one file, to be joined in that order.
"""


def check(mail: Mail) -> None:
    """That the server takes mail from the sender to each address. Nothing is sent."""
    with _connected(mail) as server:
        for code, reply in [server.mail(mail.sender), *map(server.rcpt, mail.to)]:
            if code >= 400:
                raise smtplib.SMTPResponseException(code, reply)
        server.rset()


def send(mail: Mail, address: str, challenge_id: str, files: Mapping[str, bytes]) -> None:
    """Return once the server has accepted every message."""
    with _connected(mail) as server:
        limit = min(int(server.esmtp_features.get("size") or 0) or 2**62, MAX_MESSAGE_BYTES)
        bundles = _bundles(files, int((limit - _HEADROOM) / _ENCODED_PER_BYTE))
        for number, bundle in enumerate(bundles, 1):
            message = EmailMessage()
            message["From"], message["To"] = mail.sender, address
            message["Subject"] = f"Sealed challenge {challenge_id[:16]} ({number}/{len(bundles)})"
            message["Date"] = formatdate()
            message["Message-ID"] = make_msgid(domain=mail.sender.partition("@")[2])
            message.set_content(_BODY.format(challenge_id=challenge_id))
            for name, data in bundle.items():
                message.add_attachment(data, "application", "octet-stream", filename=name)
            server.send_message(message)


def _bundles(files: Mapping[str, bytes], room: int) -> list[dict[str, bytes]]:
    if sum(map(len, files.values())) > (_MAX_MESSAGES - len(files)) * room:
        raise smtplib.SMTPException(f"the envelope would take over {_MAX_MESSAGES} messages")
    bundles: list[dict[str, bytes]] = [{}]
    for name, data in files.items():
        for number, start in enumerate(range(0, len(data), room), 1):
            part = data[start : start + room]
            if len(part) + sum(map(len, bundles[-1].values())) > room:
                bundles.append({})
            bundles[-1][name if part == data else f"{name}.{number:03}"] = part
    return bundles


@contextmanager
def _connected(mail: Mail) -> Iterator[smtplib.SMTP]:
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if mail.user and not (password and (mail.user + password).isascii()):
        raise UserError(f"put the password of {mail.user} in {PASSWORD_VARIABLE}, in ASCII")
    try:
        context = ssl.create_default_context(cafile=mail.certificates)
        with (
            smtplib.SMTP_SSL(mail.host, mail.port or 465, timeout=_TIMEOUT_S, context=context)
            if mail.security == "tls"
            else smtplib.SMTP(mail.host, mail.port or 587, timeout=_TIMEOUT_S)
        ) as server:
            if mail.security == "starttls":
                server.starttls(context=context)
            server.ehlo()
            if mail.user:
                server.login(mail.user, password)
            yield server
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot mail the envelope through {mail.host} ({error}); "
            "mend custodian.mail and run again: nothing is lost"
        ) from error
