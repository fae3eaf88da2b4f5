"""Finding the header of a text table among titles and comments."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_SEARCHED_LINES = 100
_SEPARATORS = ",;\t| "
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r'[\s"]*(#|%|//)')
_SPREADSHEET_ERROR = re.compile(r'[\s"]*#(N/A|DIV/0!|[A-Z_]+[!?]|#+"?\s*[,;\t|])')


class Header(NamedTuple):
    """A line of a table, read as the names of its columns."""

    line: int  # counted from 0
    separator: str
    names: list[str]

    @classmethod
    def of(cls, line: int, text: str, separator: str) -> Header:
        """NumPy writes the header as a comment, so a leading # is not part of the first name."""
        names = split(text.lstrip("#%"), separator)
        while names and not names[-1]:
            names.pop()
        return cls(line, separator, names)

    @property
    def keys(self) -> list[str]:
        return [key(name) for name in self.names]

    def among(self, names: Sequence[str]) -> list[str]:
        """Return those of `names` that it has."""
        keys = set(self.keys)
        return [name for name in names if key(name) in keys]

    def has_values_in(self, text: str, wanted: Sequence[str]) -> bool:
        """Say whether a line has a number under one of the wanted columns."""
        cells = dict(zip(self.keys, split(text, self.separator), strict=False))
        return any(_NUMBER.fullmatch(cells.get(key(name), "")) for name in wanted)


def best_header(lines: list[str], wanted: Sequence[str]) -> Header:
    """Return the line that names the most of the wanted columns.

    A title can name them too, so of equally good lines it is the last above the first row.
    """
    headers = list(_possible_headers(lines))
    counts = [len(header.among(wanted)) for header in headers]
    most = max(counts, default=0)
    if not most:
        return Header(0, ",", [])
    best, *others = (h for h, count in zip(headers, counts, strict=True) if count == most)
    for header in others:
        between = (text for text in lines[best.line + 1 : header.line] if not is_comment(text))
        if any(best.has_values_in(text, wanted) for text in between):
            break
        is_commented_out = (
            is_comment(lines[header.line])
            and not is_comment(lines[best.line])
            and (header.separator, len(header.names)) == (best.separator, len(best.names))
        )
        if header.line > best.line and not is_commented_out:
            best = header
    return best


def _possible_headers(lines: list[str]) -> Iterator[Header]:
    for line, text in enumerate(lines[:_SEARCHED_LINES]):
        for separator in _SEPARATORS:
            yield Header.of(line, text, separator)


def is_row_of_numbers(text: str, separator: str) -> bool:
    """Say whether a line is mostly numbers, as no title is."""
    cells = [cell for cell in split(text, separator) if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return not is_comment(text) and numbers >= 2 and numbers > len(cells) / 2


def is_comment(text: str) -> bool:
    """A spreadsheet's error, such as #VALUE!, is a damaged value and not a comment."""
    return bool(_COMMENT.match(text)) and not _SPREADSHEET_ERROR.match(text)


def split(text: str, separator: str) -> list[str]:
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def key(name: str) -> str:
    """Return a column's name in the form that is compared."""
    return name.lower().replace(" ", "_")
