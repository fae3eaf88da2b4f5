"""CSV tables of numbers, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing, replacing
from sirenmdc.io.headers import Header, best_header, is_comment, is_row_of_numbers, key
from sirenmdc.io.weights import LOG_WEIGHTS

MAX_BYTES = 500_000_000
_SUMMARY = re.compile(r"((grand )?totals?|sum|average):?", re.IGNORECASE)


class Table:
    """The rows under the line that names the `wanted` columns, in any letter case.

    With `some`, it is the line that names the most of them, and the rest may be missing.
    """

    def __init__(self, path: Path, wanted: Sequence[str], *, some: bool = False) -> None:
        if existing(path).stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB; split it")
        self.path = path
        try:
            # Files joined by `cat` keep a byte-order mark at the start of each.
            lines = path.read_text(encoding="utf-8").replace("\ufeff", "").split("\n")
            self._header = best_header(lines, wanted)
            named = self._header.among(wanted)
            if not named or (len(named) < len(wanted) and not some):
                missing = [name for name in wanted if name not in named]
                raise UserError(f"{path} has no column named {', '.join(missing[:20])}; add it")
            rows = self._rows(self._without_remarks(lines, named))
        except (UnicodeDecodeError, csv.Error) as error:
            raise UserError(f"{path} is not CSV in UTF-8; save it as that") from error
        if not rows:
            raise UserError(f"{path} has no rows under its header; add some")
        header = self._header.names
        for line, row in rows.items():
            if len(row) < len(header) or any(cell.strip() for cell in row[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: {len(row)} values under {len(header)} names; "
                    "give one value for each column"
                )
        if _SUMMARY.fullmatch(rows[last := max(rows)][0].strip()):
            raise UserError(f"{path}, line {last}: this row sums up the others; remove it")
        cells = [row[: len(header)] for row in rows.values()]
        self._cells = pd.DataFrame(cells, index=list(rows), columns=header)
        self.numbers = {name: self._parse(name) for name in named}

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

    def _without_remarks(self, lines: list[str], named: list[str]) -> list[str]:
        """Return the lines with the titles, the comments and each copy of the header emptied."""
        header, kept = self._header, list[str]()
        probe = key(named[0]).partition("_")[0]  # Only a line that holds this can be a header.
        for line, text in enumerate(lines):
            is_remark = line <= header.line or is_comment(text)
            if line < header.line and is_row_of_numbers(text, header.separator):
                raise UserError(
                    f"{self.path}, line {line + 1}: a row lies above the header on line "
                    f"{header.line + 1}; give one header at the top, for all the rows"
                )
            if line > header.line and probe in text.lower():
                other = Header.of(line, text, header.separator)
                is_alike = len(other.names) == len(header.names) and other.among(named) == named
                if is_alike and other.keys != header.keys and any(kept):
                    raise UserError(
                        f"{self.path}, line {line + 1}: a second header differs from the first; "
                        "give all the rows the same columns, in one order"
                    )
                is_remark |= other.keys == header.keys
            kept.append("" if is_remark else text)
        return kept

    def _rows(self, lines: list[str]) -> dict[int, list[str]]:
        """Return the cells of each row that is not empty, by its line counted from 1."""
        separator, rows, line = self._header.separator, {}, 1
        # The added line comes back as a row of its own unless an open quote swallows it.
        reader = csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True)
        for row in reader:
            if row and reader.line_num > len(lines):
                raise UserError(f"{self.path}, line {line}: a quote is never closed; close it")
            if "".join(row).strip():
                rows[line] = row
            line = reader.line_num + 1
        return rows

    def _named(self, *names: str) -> Array:
        return self._cells.columns.map(key).isin(map(key, names))

    def _parse(self, name: str) -> Array:
        cells = self._cells.loc[:, self._named(name)].squeeze(axis=1)
        if cells.ndim > 1:
            raise UserError(f"{self.path} has two columns named {name}; remove one")
        plain = cells.str.strip().str.replace("\N{MINUS SIGN}", "-")
        if self._header.separator == ";":  # The mark of a spreadsheet that writes decimal commas.
            plain = plain.str.replace(",", ".")
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
        good = np.isfinite(values) | ((values == -np.inf) & (key(name) in LOG_WEIGHTS))
        self.require(good, f"{name} is {cells.iloc[good.argmin()]!r}; write a plain number")
        return values


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula is quoted, so that it stays text."""
    cell = cell.strip()
    is_formula = cell.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+\d.,eE]+", cell)
    return f"'{cell}" if is_formula else cell
