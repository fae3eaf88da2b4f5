"""Figures 3 and 7: corner plots of the methods, and of the fit with Om0 fixed.

A hundred matplotlib axes take seconds to make and to draw. So the panels are frames on one sheet,
whose unit is the inch, and each fit's contours in all of them are one line.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sirenmdc.arrays import Array
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report.densities import contours, smoothed_histogram
from sirenmdc.report.figures import Plot, axis_label, line
from sirenmdc.report.rounding import rounded
from sirenmdc.report.statistics import Band, Truth, interval
from sirenmdc.report.story import Samples, Story, cut_label, free_names, leading, scalars

_TIED_TO_OM0 = ("H0", "mu_g", "z_p", "m_low", "m_high")
_BINS, _SMOOTHING = 24, 0.7
_MARGIN, _GAP, _TICK = 1.2, 0.06, 0.05
"""In inches; the gap between panels is a share of their pitch."""
_THIN: dict = {"color": "black", "linewidth": 0.7}
_FRAME = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def corner_plot(story: Story) -> Plot | None:
    if not story.top_fits:
        return None
    sets = {fit.name: fit.samples for fit in story.top_fits}
    names = leading(scalars(free_names(story.top_fits[0].samples)))
    return _corner(sets, names, story.compared_with(story.top_fits[0]), story.top_fits[0].snr_cut)


def fixed_corner_plot(story: Story) -> Plot | None:
    fixed = story.fixed
    if fixed is None or fixed.snr_cut not in story.pooled:
        return None
    free = free_names(fixed.samples)
    sets = {
        r"$\Omega_{\rm m,0}$ free": story.pooled[fixed.snr_cut],
        rf"$\Omega_{{\rm m,0}} = {fixed.samples['Om0'][0]:.3g}$": fixed.samples,
    }
    names = [name for name in _TIED_TO_OM0 if name in free] or leading(scalars(free))
    plot = _corner(sets, names, story.compared_with(fixed), fixed.snr_cut)
    plain = dict(zip(sets, ("Om0 free", "Om0 fixed"), strict=True))
    return plot._replace(numbers=plot.numbers.replace({"series": plain}))


class _Sheet:
    """A square figure that is drawn on in inches from its lower left corner."""

    def __init__(self, inches: float) -> None:
        self.figure, self.inches = Figure(figsize=(inches, inches)), inches

    def lines(self, pieces: Iterable[Array], **style: Any) -> None:
        """Draw pieces, each as (point, 2), as one line that is broken between them."""
        broken = [part for piece in pieces for part in (piece, [[np.nan, np.nan]])]
        if broken:
            x, y = np.vstack(broken).T / self.inches
            self.figure.add_artist(Line2D(x, y, **style))

    def text(self, x: float, y: float, words: str, **style: Any) -> None:
        style = {"ha": "center", "va": "center"} | style
        self.figure.text(x / self.inches, y / self.inches, words, **style)


def _corner(sets: Mapping[str, Samples], names: list[str], truth: Truth, cut: float) -> Plot:
    """Draw the 68% and 95% regions, with the medians and 68% intervals in the empty half."""
    count, sheet = len(names), _Sheet(1 + max(0.95 * len(names), 7.5))
    # The triangle shrinks until its diagonal clears the table's lower left corner.
    clear = (sum(_table(sheet, sets, names, truth, cut)) - 2 * _MARGIN) / (count + 1)
    pitch = np.clip(clear, 0.4 * sheet.inches / count, (0.99 * sheet.inches - _MARGIN) / count)
    side = pitch * (1 - _GAP)
    origins = {
        (column, row): _MARGIN + pitch * np.array([column, count - 1 - row])
        for column, row in combinations_with_replacement(range(count), 2)
    }
    ranges = [_range([one[name] for one in sets.values()], truth, name) for name in names]

    def scaled(index: int, values: Array) -> Array:
        return (values - ranges[index][0]) / np.ptp(ranges[index])

    units = [[scaled(i, one[name]) for i, name in enumerate(names)] for one in sets.values()]
    heights = np.array([[np.histogram(x, _BINS, (0, 1))[0] / len(x) for x in one] for one in units])
    heights /= 1.1 * heights.max(axis=(0, 2), keepdims=True)
    for index, (unit, height) in enumerate(zip(units, heights, strict=True)):
        pieces = (
            origin + side * piece
            for (column, row), origin in origins.items()
            for piece in (
                _steps(height[row]) if column == row else _regions(unit[column], unit[row])
            )
        )
        sheet.lines(pieces, linewidth=1, **line(index))

    true = {i: scaled(i, truth[name]) for i, name in enumerate(names) if name in truth}
    marks = [origin + side * _FRAME for origin in origins.values()]
    for (column, row), origin in origins.items():
        if column in true:
            marks.append(origin + side * np.array([[true[column], 0], [true[column], 1]]))
        if row in true and row != column:
            marks.append(origin + side * np.array([[0, true[row]], [1, true[row]]]))
    for index, name in enumerate(names):
        label, slanted = axis_label(name, "\n"), {"size": 10, "rotation": 45}
        font = {"size": 13 if name in KNOWN_PARAMETERS else 10.5, "linespacing": 1}
        left, bottom = origins[index, count - 1][0], origins[0, index][1]
        sheet.text(left + side / 2, _MARGIN - 0.55, label, va="top", **font)
        if index:
            sheet.text(
                _MARGIN - 0.55,
                bottom + side / 2,
                label,
                ha="right",
                ma="center",
                rotation=90,
                **font,
            )
        for tick, words in _ticks(*ranges[index]):
            x, y = side * scaled(index, tick) + np.array([left, bottom])
            marks.append(np.array([[x, _MARGIN], [x, _MARGIN + _TICK]]))
            sheet.text(x, _MARGIN - _TICK, words, va="top", **slanted)
            if index:
                marks.append(np.array([[_MARGIN, y], [_MARGIN + _TICK, y]]))
                sheet.text(_MARGIN - _TICK, y, words, ha="right", **slanted)
    sheet.lines(marks, **_THIN)
    frames = [
        pd.DataFrame({"series": k} | {n: one[n] for n in ordered(one)}) for k, one in sets.items()
    ]
    return Plot(sheet.figure, pd.concat(frames, ignore_index=True))


def _steps(heights: Array) -> list[Array]:
    edges = np.linspace(0, 1, _BINS + 1).repeat(2)
    return [np.column_stack([edges, np.r_[0, heights.repeat(2), 0]])]


def _regions(x: Array, y: Array) -> list[Array]:
    """Return the outlines of the 68% and 95% regions of samples in the unit square."""
    density = smoothed_histogram(x, y, _BINS, _SMOOTHING)
    falling = np.sort(density, axis=None)[::-1]
    levels = falling[np.searchsorted(np.cumsum(falling), falling.sum() * np.array([0.68, 0.95]))]
    # A rim of zeros closes the outlines at the frame.
    knots = np.r_[0, (np.arange(_BINS) + 0.5) / _BINS, 1]
    rimmed = np.pad(density, 1)
    return [piece for pieces in contours(knots, knots, rimmed.T, levels) for piece in pieces]


def _ticks(low: float, high: float) -> Iterator[tuple[float, str]]:
    """Yield ticks and their labels, clear of the ends where they would meet the next panel's."""
    margin, ticks = 0.1 * (high - low), MaxNLocator(4).tick_values(low, high)
    for tick in ticks:
        if low + margin < tick < high - margin:
            yield tick, f"{round(tick, 10) + 0:g}".replace("-", "\N{MINUS SIGN}")


def _range(columns: list[Array], truth: Truth, name: str) -> tuple[float, float]:
    ends = [end for column in columns for end in np.quantile(column, [0.002, 0.998])]
    ends += [truth[name]] if name in truth else []
    margin = 0.08 * (max(ends) - min(ends))
    return min(ends) - margin, max(ends) + margin


def _table(
    sheet: _Sheet, sets: Mapping[str, Samples], names: list[str], truth: Truth, cut: float
) -> tuple[float, float]:
    """Write the medians and intervals at the upper right, and return their lower left corner."""
    font, width, height = (14, 1.35, 0.36) if len(names) > 8 else (11, 1.0, 0.3)
    headings = ["", *sets, *["truth"] * bool(truth)]
    top, right = 0.98 * sheet.inches, 0.99 * sheet.inches
    columns = right - width * (np.arange(len(headings))[::-1] + 0.5)
    for place, (x, heading) in enumerate(zip(columns[1:], headings[1:], strict=True)):
        style = line(place) | {"linewidth": 2} if place < len(sets) else _THIN
        sheet.lines([np.array([[x + end * width, top - height] for end in (-0.35, 0.35)])], **style)
        sheet.text(x, top - 1.7 * height, heading, size=font)
    for row, name in enumerate(names):
        y = top - (row + 2.7) * height
        sheet.text(columns[0] + width / 2, y, axis_label(name), size=font, ha="right")
        for x, samples in zip(columns[1:], sets.values(), strict=False):
            median, above, below = interval(samples[name])
            sheet.text(x, y, median, size=font, ha="right")
            errors = f"+{above}\n\N{MINUS SIGN}{below}"
            sheet.text(x + 0.02, y, errors, size=0.7 * font, ha="left", linespacing=0.95)
        if name in truth:
            error = Band.of(next(iter(sets.values()))[name]).half_width
            sheet.text(columns[-1], y, rounded(truth[name], error), size=font)
    sheet.text(columns[1:].mean(), top, cut_label(cut), size=font + 1)
    return right - len(headings) * width, top - (len(names) + 2.2) * height
