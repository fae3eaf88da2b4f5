"""`challenge.json`, which binds the sealed files together, and the folder around it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat, field_validator

from sirenmdc.arrays import Array
from sirenmdc.blinding.records import MAX_RECORD_BYTES, parse_record
from sirenmdc.config.schema import UNRECORDED_DEFAULTS
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.files import sha256

RECORD = "challenge.json"
OBSERVATIONS = "observations.h5"
ENVELOPE = "envelope.bin"
OPEN_TRUTH = "truth.h5"
"""Takes the envelope's place in an open challenge."""


class Record(BaseModel):
    format_version: Literal[1] = 1
    sirenmdc_version: str
    settings: dict[str, Any]  # those locked at the draw
    catalog_defaults: dict[str, Any]
    # The range that each parameter was drawn in, and the standard deviation of such draws.
    # A challenge that was drawn by release 0.3.0 or earlier recorded neither.
    draw_bounds: dict[str, tuple[FiniteFloat, FiniteFloat]] | None = None
    draw_deviations: dict[str, FiniteFloat] | None = None
    commitment: str  # SHA-256 of the salted truth file
    files: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], str]  # their SHA-256

    @field_validator("settings")
    @classmethod
    def _has_a_time(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(settings.get("observing_time_yr"), int | float):
            raise ValueError("the observing time is missing")
        return settings

    @property
    def truth_file(self) -> str:
        return ENVELOPE if ENVELOPE in self.files else OPEN_TRUTH


class Challenge(NamedTuple):
    id: str
    record: Record

    @classmethod
    def parse(cls, data: bytes) -> Challenge:
        return cls(sha256(data), parse_record(Record, data, RECORD))

    @classmethod
    def read(cls, public: Path) -> Challenge:
        """From a public folder, every file of which must be as it was sealed."""
        if not (public / RECORD).is_file():
            raise UserError(f"{public / RECORD} is missing; restore it, or check the path")
        with (public / RECORD).open("rb") as file:
            challenge = cls.parse(file.read(MAX_RECORD_BYTES + 1))
        for name, digest in challenge.record.files.items():
            if not (public / name).is_file():
                raise UserError(f"the sealed file {public / name} is missing; restore it")
            if sha256(public / name) != digest:
                raise UserError(f"the sealed file {public / name} is cut or altered; restore it")
        return challenge


class Layout(NamedTuple):
    """Where a challenge's folder keeps what."""

    root: Path

    @property
    def public(self) -> Path:
        return self.root / "public"

    @property
    def staging(self) -> Path:
        return self.root / ".public.staging"

    @property
    def secret(self) -> Path:
        return self.root / "secret"

    @property
    def marker(self) -> Path:
        """Holds the challenge ID, and says that delivery and wipe are complete."""
        return self.root / "sealed.txt"

    @property
    def receipts(self) -> Path:
        """The addresses for which a mail server has accepted the parcel."""
        return self.root / "mailed.txt"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def response(self) -> Path:
        return self.root / "detector/response.h5"

    @property
    def injections(self) -> Path:
        return self.root / "injections/injections.h5"

    def events(self, cut: float) -> Path:
        return self.root / f"catalogs/snr{cut:.12g}/events.h5"

    def catalogs(self) -> list[Path]:
        """The events files that exist, at any cut."""
        return list(self.root.glob("catalogs/*/events.h5"))


def observed_snr(public: Path) -> Array:
    with hdf5.reading(public / OBSERVATIONS, "observations") as file:
        return file["snr"][:]


def check_unchanged(locked: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    current = UNRECORDED_DEFAULTS | dict(current)
    for name, value in (UNRECORDED_DEFAULTS | dict(locked)).items():
        if current.get(name, value) != value:
            raise UserError(
                f"{name} was locked at {value} when this challenge was drawn, and is now "
                f"{current[name]}; change it back, or start a new challenge in another folder"
            )
