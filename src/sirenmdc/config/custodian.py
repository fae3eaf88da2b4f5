"""Who can open the envelope, and how it reaches them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from sirenmdc.config.fields import Listed, Lower, Section

PASSWORD_VARIABLE = "SIRENMDC_SMTP_PASSWORD"
PATH_KEYS = ("custodian.public_key", "custodian.folder", "custodian.mail.certificates")


def _address(text: str) -> str:
    user, _, host = text.strip().partition("@")
    if not (user and host and text.isascii()) or set(user + host) & set('@,;<>" \t\r\n'):
        raise ValueError(f"{text!r} is not one plain address; write name@host, or a list of such")
    return text.strip()


Address = Annotated[str, AfterValidator(_address)]


class Mail(Section):
    to: Annotated[list[Address], Listed, Field(min_length=1, max_length=100)]
    sender: Address
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(default=None, ge=1, le=65535)  # by default 587, or 465 for tls
    security: Annotated[Literal["starttls", "tls"], Lower] = "starttls"
    user: str | None = None
    certificates: Path | None = None  # to trust, in place of the system's

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, mapping: Any) -> Any:
        if isinstance(mapping, dict) and "password" in map(str.lower, map(str, mapping)):
            raise ValueError(f"a config gets copied; put the password in {PASSWORD_VARIABLE}")
        return mapping


class Custodian(Section):
    public_key: Annotated[list[Path], Listed, Field(max_length=100)] = []
    folder: Annotated[list[Path], Listed] = []
    mail: Mail | None = None

    def with_paths(self, change: Callable[[Path], Path]) -> Custodian:
        mail = self.mail
        if mail and mail.certificates:
            mail = mail.model_copy(update={"certificates": change(mail.certificates)})
        keys, folders = (list(map(change, paths)) for paths in (self.public_key, self.folder))
        return Custodian(public_key=keys, folder=folders, mail=mail)
