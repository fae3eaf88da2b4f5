"""CSV tables of numbers, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, replacing

MAX_BYTES = 500_000_000
_SEPARATORS = ",;\t| "


class Table:
    """The rows under the line that names the `wanted` columns, in any letter case.

    With `some`, it is the line that names the most of them, and the rest may be missing.
    """

    def __init__(self, path: Path, wanted: Sequence[str], *, some: bool = False) -> None:
        if existing(path).stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB; split it")
        self.path = path
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
            wanted = _most_named(lines, wanted) or wanted if some else wanted
            start, self._separator, header = self._find_header(lines, wanted)
            reader = csv.reader(
                lines[start + 1 :], delimiter=self._separator, skipinitialspace=True
            )
            rows = {
                n: row for n, row in enumerate(reader, start + 2) if not _is_filler(row, header)
            }
        except (UnicodeDecodeError, csv.Error) as error:
            raise UserError(f"{path} is not CSV in UTF-8; save it as that") from error
        if not rows:
            raise UserError(f"{path} has no rows under its header; add some")
        for line, row in rows.items():
            if len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: {len(row)} values under {len(header)} names; "
                    "give one value for each column"
                )
        cells = [row[: len(header)] for row in rows.values()]
        self._cells = pd.DataFrame(cells, index=list(rows), columns=header)
        self.numbers = {name: self._parse(name) for name in wanted}

    def require(self, good: Array, rule: str) -> None:
        if not np.all(good):
            raise UserError(f"{self.path}, line {self._cells.index[np.argmin(good)]}: {rule}")

    def others(self, names: Sequence[str]) -> dict[str, Array]:
        """The text of those of these columns that there are."""
        cells = {name: self._cells.loc[:, self._named(name)] for name in names}
        return {name: one.iloc[:, 0].to_numpy(str) for name, one in cells.items() if one.size}

    def write(self, path: Path, added: Mapping[str, Array], *, keep: bool = False) -> None:
        """Write the columns that were read and those in `added`; with `keep`, the others too."""
        others = self._cells.loc[:, ~self._named(*self.numbers, *added)]
        frames = [pd.DataFrame(self.numbers), pd.DataFrame(added)]
        if keep:
            frames.insert(1, others.map(_inert).rename(columns=_inert).reset_index(drop=True))
        with replacing(path) as partial:
            pd.concat(frames, axis=1).to_csv(partial, index=False)

    def _find_header(self, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
        missing = list(wanted)
        # From the bottom, since a title can name the columns too.
        for start, separator, header in _possible_headers(lines):
            absent = [name for name in wanted if _key(name) not in map(_key, header)]
            if not absent:
                while not header[-1]:
                    header.pop()
                return start, separator, header
            missing = min(missing, absent, key=len)
        raise UserError(f"{self.path} has no column named {', '.join(missing[:20])}; add it")

    def _named(self, *names: str) -> Array:
        return self._cells.columns.map(_key).isin(map(_key, names))

    def _parse(self, name: str) -> Array:
        cells = self._cells.loc[:, self._named(name)].squeeze(axis=1)
        if cells.ndim > 1:
            raise UserError(f"{self.path} has two columns named {name}; remove one")
        plain = cells.str.strip().str.replace("\N{MINUS SIGN}", "-")
        if self._separator == ";":  # The mark of a spreadsheet that writes decimal commas.
            plain = plain.str.replace(",", ".")
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
        good = np.isfinite(values)
        self.require(good, f"{name} is {cells.iloc[good.argmin()]!r}; write a plain number")
        return values


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for start, line in reversed(list(enumerate(lines[:100]))):
        for separator in _SEPARATORS:
            cells = csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True)
            yield start, separator, [cell.strip() for cell in next(cells)]


def _most_named(lines: list[str], names: Sequence[str]) -> list[str]:
    headers = (set(map(_key, header)) for *_, header in _possible_headers(lines))
    return max(([k for k in names if _key(k) in header] for header in headers), key=len, default=[])


def _key(name: str) -> str:
    return name.lower().replace(" ", "_")


def _is_filler(row: list[str], header: list[str]) -> bool:
    """An empty row or a comment. A full row is neither, even if it starts with #VALUE!."""
    return not "".join(row).strip() or (row[0].startswith("#") and len(row) < len(header))


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula is quoted, so that it stays text."""
    cell = cell.strip()
    is_formula = cell.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+\d.,eE]+", cell)
    return f"'{cell}" if is_formula else cell
