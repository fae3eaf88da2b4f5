"""The figures, and the style that they share. Each is None if the story lacks what it needs."""

from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from sirenmdc.arrays import Array
from sirenmdc.models.registry import KNOWN_PARAMETERS

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
_DASHES = ("-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1, 1)), (0, (7, 1, 1, 1, 1, 1)))
MODEL_LINE: dict[str, Any] = {"color": "black", "linestyle": (0, (2, 2)), "linewidth": 1.2}
STYLE: dict[Any, Any] = {
    # These fonts come with matplotlib, and are put into a PDF far faster than its default ones.
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 13,
    "legend.fontsize": 11.5,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "pdf.fonttype": 42,
}
MASS_UNIT = r"[$M_\odot$]"
_UNITS = {"M☉": MASS_UNIT, "km/s/Mpc": "[km/s/Mpc]", "Gpc⁻³ yr⁻¹": "[Gpc$^{-3}$ yr$^{-1}$]", "": ""}


class Plot(NamedTuple):
    figure: Figure
    numbers: pd.DataFrame


class Numbers:
    """Collects what a figure shows, as one table."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []

    def add(self, panel: str, series: str, **columns: Any) -> None:
        values = {name: np.atleast_1d(column) for name, column in columns.items()}
        self._parts.append(pd.DataFrame({"panel": panel, "series": series} | values))

    def with_figure(self, figure: Figure) -> Plot:
        return Plot(figure, pd.concat(self._parts, ignore_index=True))


def panels(
    inches: tuple[float, float], shape: tuple[int, int], left: float = 0.85, right: float = 0.15,
    top: float = 0.15, between: tuple[float, float] = (0.85, 0.15), **options: Any,
) -> tuple[Figure, Array]:  # fmt: skip
    """Return a figure and its panels, row by row. The margins and the gaps are in inches.

    They are given, since matplotlib's automatic layout takes as long as all the drawing.
    """
    (width, height), (rows, columns), bottom = inches, shape, 0.6
    across = (width - left - right - (columns - 1) * between[0]) / columns
    down = (height - bottom - top - (rows - 1) * between[1]) / rows
    figure, gaps = Figure(figsize=inches), (between[0] / across, between[1] / down)
    figure.subplots_adjust(
        left / width, bottom / height, 1 - right / width, 1 - top / height, *gaps
    )
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def logarithmic(*axes: Axis) -> None:
    """Make axes logarithmic, with plain numbers at round ticks. Call it once their limits are set.

    Each tick is several artists, and each power of ten a formula to parse, so they are kept few.
    """
    for axis in axes:
        low, high = axis.get_view_interval()
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined,union-attr]
        decades = np.log10(high / low)
        steps = (1, 1.5, 2, 3, 5, 7) if decades < 0.9 else (1, 2, 5) if decades < 2.4 else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=12))
        axis.set_major_formatter(FuncFormatter(_plain_number))
        axis.set_minor_locator(NullLocator())


def _plain_number(value: float, _: int) -> str:
    power = np.log10(value)
    if 0.001 <= value <= 1000 or abs(power - round(power)) > 1e-9:
        return f"{value:g}"
    return f"$10^{{{round(power)}}}$"


def line(index: int) -> dict[str, Any]:
    """Lines differ in their dashes too, so that they survive printing in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def axis_label(name: str, separator: str = " ") -> str:
    """Return a parameter's symbol and unit. Any other name is plain text, in short lines if the
    separator is a new line.
    """
    if name not in KNOWN_PARAMETERS:
        return "\n".join(wrap(name.replace("_", " "), 9)) if separator == "\n" else name
    symbol, unit = KNOWN_PARAMETERS[name][:2]
    return f"${symbol}${separator}{_UNITS.get(unit, f'[{unit}]')}".strip()
