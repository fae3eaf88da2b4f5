"""The figures, and the style that they share. Each is None if the story lacks what it needs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sirenmdc.models.registry import KNOWN_PARAMETERS

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
_DASHES = ("-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1, 1)), (0, (7, 1, 1, 1, 1, 1)))
MODEL_LINE: dict[str, Any] = {"color": "black", "linestyle": (0, (2, 2)), "linewidth": 1.2}
STYLE: dict[Any, Any] = {
    "font.size": 11,
    "legend.fontsize": 10,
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


def line(index: int) -> dict[str, Any]:
    """Lines differ in their dashes too, so that they survive printing in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def axis_label(name: str, separator: str = " ") -> str:
    plain = r"\mathrm{" + name.replace("_", r"\_") + "}", ""
    symbol, unit = KNOWN_PARAMETERS[name][:2] if name in KNOWN_PARAMETERS else plain
    return f"${symbol}${separator}{_UNITS[unit]}".strip()
