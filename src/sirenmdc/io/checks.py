"""The results of an audit or a calibration, as their pages and JSON files hold them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    noise: float | None
    limit: float
    passed: bool


@dataclass(frozen=True)
class Check:
    title: str
    quantity: str
    rows: list[Row]

    @property
    def passed(self) -> bool:
        return all(row.passed for row in self.rows)
