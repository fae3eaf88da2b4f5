"""The outside entries beside our own fits: a row for each, and a panel for each parameter."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sirenmdc.arrays import Array
from sirenmdc.models.parameters import ordered
from sirenmdc.report.figures import COLOURS, MODEL_LINE, Numbers, Plot, axis_label, panels
from sirenmdc.report.ranking import pivot_draws, ranked, true_pivot
from sirenmdc.report.story import Story, free_names, label

MOST_ENTRIES, MOST_PARAMETERS = 30, 19
_COLUMNS = 5
_PIVOT_NAME = "H(1.5)"
_LEVELS = (0.025, 0.158655, 0.5, 0.841345, 0.975)
_REACH = 6
"""A panel ends this many typical errors out, so that one wide or stray entry hides no other."""


def entries_plot(story: Story) -> Plot | None:
    """Draw each fit's median with its 68% and 95% intervals, wherever it has that parameter."""
    entries = ranked(story)[:MOST_ENTRIES]
    if not entries:
        return None
    cuts = {entry.snr_cut for entry in entries}
    fits = [ours[0] for cut, ours in story.by_cut.items() if cut in cuts] + entries
    columns = [{k: fit.samples[k] for k in free_names(fit.samples)} for fit in fits]
    popular = Counter(name for one in columns[-len(entries) :] for name in one)
    names = ordered(name for name, _ in popular.most_common(MOST_PARAMETERS))
    for fit, one in zip(fits, columns, strict=True):
        if len(draws := pivot_draws(fit)):
            one[_PIVOT_NAME] = draws
    names = [_PIVOT_NAME] * any(_PIVOT_NAME in one for one in columns) + names
    if not names:
        return None

    truth = story.compared | ({_PIVOT_NAME: true_pivot(story)} if story.truth else {})
    labels = [label(fit) for fit in fits]
    shape, left = (-(-len(names) // _COLUMNS), _COLUMNS), 0.3 + 0.075 * max(map(len, labels))
    size = left + 2 * _COLUMNS, shape[0] * (0.75 + 0.2 * len(fits))
    figure, grid = panels(size, shape, left=left, between=(0.15, 0.65))
    numbers, colours = Numbers(), np.array([COLOURS[bool(fit.team)] for fit in fits])
    for place, (axes, name) in enumerate(zip(grid, names, strict=False)):
        rows = [row for row, one in enumerate(columns) if name in one]
        points = np.array([np.quantile(columns[row][name], _LEVELS) for row in rows])
        _intervals(axes, np.array(rows), points, colours[rows], truth.get(name))
        axes.hlines(range(len(fits)), *axes.get_xlim(), color="0.88", linewidth=0.6, zorder=0)
        title = "$H(1.5)$ [km/s/Mpc]" if name == _PIVOT_NAME else axis_label(name)
        axes.set(xlabel=title, ylim=(len(fits) - 0.4, -0.6), yticks=[])
        for row, words in enumerate(labels if place % _COLUMNS == 0 else []):
            where = axes.get_yaxis_transform()
            axes.text(-0.04, row, words, transform=where, ha="right", va="center", size=10.5)
        for row, (low_95, low, median, high, high_95) in zip(rows, points, strict=True):
            ends = {"low": low, "high": high, "low_95": low_95, "high_95": high_95}
            numbers.add(name, labels[row], y=median, **ends)
    for axes in grid[len(names) :]:
        axes.remove()
    return numbers.with_figure(figure)


def _intervals(axes: Axes, rows: Array, points: Array, colours: Array, true: float | None) -> None:
    """Draw (fit, level) points. An arrow stands for a median that lies past the panel's end."""
    low_95, low, median, high, high_95 = points.T
    centre, reach = np.median(median), _REACH * np.median(high - low) / 2
    ends = [max(low_95.min(), centre - reach), min(high_95.max(), centre + reach)]
    if true is not None:
        axes.axvline(true, **MODEL_LINE)
        ends.append(true)
    margin = 0.05 * (np.ptp(ends) or 1)
    start, end = min(ends) - margin, max(ends) + margin
    axes.hlines(rows, low_95, high_95, colours.tolist(), linewidth=1)
    axes.hlines(rows, low, high, colours.tolist(), linewidth=3.5)
    shown = np.clip(median, start + margin / 2, end - margin / 2)
    for marker, side in ("<", -1), ("o", 0), (">", 1):
        if (here := np.sign(median - shown) == side).any():
            axes.plot(shown[here], rows[here], marker, color="black", markersize=3 + 3 * abs(side))
    axes.set_xlim(start, end)
    axes.xaxis.set_major_locator(MaxNLocator(4, prune="both"))
