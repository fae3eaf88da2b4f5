"""Noise curves: two columns of text, frequency in Hz and an ASD or a PSD."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from sirenmdc.arrays import Array, namespace, running_integral
from sirenmdc.errors import UserError
from sirenmdc.io.files import existing

F_MIN = 2.0
"""Hz: the lowest frequency, and the waveform's reference frequency."""
_BEST = {"asd": (1e-27, 1e-18), "psd": (1e-54, 1e-36)}
"""Where a curve's lowest value lies, for any detector on the ground."""
_MAX_BYTES = 100_000_000


@dataclass(frozen=True)
class NoiseCurve:
    path: Path
    kind: Literal["asd", "psd"] = "asd"

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """Frequencies, and the power spectral density at them."""
        frequency, values = _read_columns(self.path)
        if not (np.all(np.diff(frequency) > 0) and frequency[-1] > 10 * F_MIN):
            raise UserError(f"{self.path}: the first column must be rising frequencies, in Hz")
        band = frequency >= F_MIN / 2
        frequency, values = frequency[band], values[band]
        if len(values) < 2 or not np.all((values > 0) & np.isfinite(values)):
            raise UserError(f"{self.path}: the second column must be positive numbers")
        fits = [kind for kind, (low, high) in _BEST.items() if low < values.min() < high]
        if fits != [self.kind]:
            advice = f"set noise_type: {fits[0]}" if fits else "give it in units of strain"
            raise UserError(
                f"{self.path} is stated to be {self.kind}, but its lowest value is "
                f"{values.min():.1e}; {advice}"
            )
        return frequency, values**2 if self.kind == "asd" else values

    @cached_property
    def fine_table(self) -> tuple[Array, Array]:
        """`table` with a power law between its rows, so fine that any interpolation agrees."""
        frequency, psd = self.table
        fine = np.union1d(frequency, np.geomspace(frequency[0], frequency[-1], 3000))
        return fine, np.exp(np.interp(np.log(fine), np.log(frequency), np.log(psd)))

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


def _read_columns(path: Path) -> Array:
    """Titles above the numbers, comments and empty rows are passed over."""
    if existing(path).stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is too large for a noise curve; check the path")
    rows: list[list[float]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        line = line.partition("#")[0]
        cells = re.findall(r'[^\s,;"]+', line.replace(",", ".") if ";" in line else line)
        try:
            values = list(map(float, cells))
        except ValueError:
            if not rows:
                continue
            values = []
        if len(values) == 2:
            rows.append(values)
        elif cells:
            raise UserError(f"{path}, line {number}: write two numbers, a frequency and a noise")
    if len(rows) < 2:
        raise UserError(f"{path} holds no noise curve; give two columns of numbers")
    return np.array(rows).T
