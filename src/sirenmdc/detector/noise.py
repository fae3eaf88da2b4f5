"""Noise curves: columns of text, with the frequency in Hz and an ASD or a PSD."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from sirenmdc.arrays import Array, namespace, running_integral
from sirenmdc.detector.artefacts import without_artefacts
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing
from sirenmdc.io.headers import is_comment

F_MIN = 2.0
"""Hz: the lowest frequency, and the waveform's reference frequency."""
_BEST = {"asd": (1e-27, 1e-18), "psd": (1e-54, 1e-36)}
"""Where a curve's lowest value lies, for any detector on the ground."""
_MAX_BYTES = 100_000_000


@dataclass(frozen=True)
class NoiseCurve:
    path: Path
    kind: Literal["asd", "psd"] = "asd"
    column: int | None = None  # counted from 1; a file of two columns needs none

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """The file's frequencies, and the power spectral density at them, once they are checked."""
        _ = self.fine_table
        frequency, values = self._rows
        return frequency, values**2 if self.kind == "asd" else values

    @cached_property
    def fine_table(self) -> tuple[Array, Array]:
        """The power spectral density that a detector has: the file's, less its false dips.

        It follows a power law between the file's rows, so finely that any interpolation agrees.
        """
        frequency, values = self._rows
        fine = np.union1d(frequency, np.geomspace(frequency[0], frequency[-1], 3000))
        log_values = np.interp(np.log(fine), np.log(frequency), np.log(values))
        to_asd = 1 if self.kind == "asd" else 0.5
        try:
            kept = without_artefacts(fine, to_asd * log_values)
        except ValueError as error:
            self._check_kind(np.median(values))
            raise UserError(f"{self.path}: {error}") from None
        self._check_kind(np.exp(log_values[kept].min()))
        return fine[kept], np.exp(2 * to_asd * log_values[kept])

    def _check_kind(self, lowest: float) -> None:
        fits = [kind for kind, (low, high) in _BEST.items() if low < lowest < high]
        if fits != [self.kind]:
            advice = f"set noise_type: {fits[0]}" if fits else "give it in units of strain"
            raise UserError(
                f"{self.path} is stated to be {self.kind}, but its values reach {lowest:.1e}; "
                f"{advice}"
            )

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """The rows from 1 Hz up, less the zeros or infinities that pad a curve at its ends."""
        frequency, values = _read_columns(self.path, self.column)
        if not (np.all(np.diff(frequency) > 0) and 10 * F_MIN < frequency[-1] < np.inf):
            raise UserError(f"{self.path}: the first column must be rising frequencies, in Hz")
        rows = np.flatnonzero((frequency >= F_MIN / 2) & (values != 0) & (values != np.inf))
        if len(rows) < 2 or np.any(np.diff(rows) > 1) or not np.all(values[rows] > 0):
            raise UserError(f"{self.path}: the noise must be positive numbers")
        return frequency[rows], values[rows]

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        frequency, psd = self.fine_table
        log_f = np.log(frequency)
        return log_f, running_integral(4 * frequency ** (-4 / 3) / psd, log_f)

    def weights(self, edges: Array) -> Array:
        """4 df / S(f) for the cells between `edges`, to use at the cells' geometric centres.

        The curve is integrated over each cell against an inspiral's f^(-7/3), so that its
        narrow lines count in full on any grid. Beyond its ends the detector is deaf.
        """
        xp = namespace(edges)
        log_edges = xp.log(xp.maximum(edges, F_MIN))
        centres = xp.sqrt(edges[..., 1:] * edges[..., :-1])
        return xp.diff(xp.interp(log_edges, *self._cumulative)) * centres ** (7 / 3)


def _read_columns(path: Path, column: int | None) -> Array:
    """Return the frequencies and the noise. Titles, comments and empty rows are passed over."""
    if existing(path).stat().st_size > _MAX_BYTES:
        raise UserError(
            f"{path} is over {_MAX_BYTES // 10**6} MB, too large for a noise curve; thin it"
        )
    titles: dict[int, list[str]] = {}
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        line = "" if is_comment(line) else re.split(r"(?<=.)[#%]", line)[0]
        if not (cells := re.findall(r'[^\s,;"]+', line.replace(",", ".") if ";" in line else line)):
            continue
        values = _numbers(cells)
        if not rows and not values:
            titles[number] = cells
            continue
        if len(values) < 2 or (rows and len(values) != len(rows[0])):
            raise _damaged(path, number)
        if not rows:
            for above, title in titles.items():
                if _is_damaged_row(title, values):
                    raise _damaged(path, above)
            _check_column(path, number, len(values), column)
        rows.append(values)
    if len(rows) < 2:
        raise UserError(f"{path} holds no noise curve; give two columns of numbers")
    return np.array(rows).T[[0, (column or 2) - 1]]


def _numbers(cells: list[str]) -> list[float]:
    """Return the cells as numbers, or none of them if one is not a number."""
    try:
        return list(map(float, cells))
    except ValueError:
        return []


def _is_damaged_row(cells: list[str], first_row: list[float]) -> bool:
    """Tell a row with a slip in it from a title: it has a strain, or starts with a frequency."""
    has_strain = any(re.search(r"\d[eEdD]\W\d", cell) for cell in cells)
    if has_strain and len(cells) <= len(first_row) + 1:
        return True
    start = _numbers(cells[:1])
    return bool(start) and (len(cells) == len(first_row) or start[0] < first_row[0])


def _damaged(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}, line {line}: write a frequency and a noise as numbers, as in the other rows, "
        "or start the line with #"
    )


def _check_column(path: Path, line: int, width: int, column: int | None) -> None:
    if (column is None and width > 2) or (column or 2) > width:
        raise UserError(
            f"{path}, line {line}, has {width} columns; set the site's `column` to that of the "
            f"noise, from 2 to {width}, counting the frequency's as 1"
        )
