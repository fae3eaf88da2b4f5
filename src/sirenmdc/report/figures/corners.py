"""Figures 3 and 7: corner plots of the methods, and of the fit with Om0 fixed."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

import corner
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import ordered
from sirenmdc.report.figures import Plot, axis_label, line
from sirenmdc.report.rounding import rounded
from sirenmdc.report.statistics import Band, Truth, interval
from sirenmdc.report.story import Samples, Story, cut_label, free_names

_TIED_TO_OM0 = ("H0", "mu_g", "z_p", "m_low", "m_high")
_MAX_SETS, _BINS = 5, 24
_TRUTH: dict = {"color": "black", "linewidth": 0.7}


def corner_plot(story: Story) -> Plot | None:
    if not story.top_fits:
        return None
    sets = {fit.name: fit.samples for fit in story.top_fits}
    names = free_names(story.top_fits[0].samples)
    return _corner(sets, names, story.compared, story.top_fits[0].snr_cut)


def entries_plot(story: Story) -> Plot | None:
    """At the cut with the most entries, in the parameters that they all leave free."""
    cuts = [entry.snr_cut for entry in story.entries]
    cut = max(reversed(cuts), key=cuts.count, default=np.nan)
    fits: list[Posterior] = []
    names: list[str] = []
    for fit in story.by_cut.get(cut, [])[:1] + [e for e in story.entries if e.snr_cut == cut]:
        common = [name for name in free_names(fit.samples) if name in names or not fits]
        if common and len(fits) < _MAX_SETS:
            fits, names = [*fits, fit], common
    sets = {fit.name: fit.samples for fit in fits}
    return _corner(sets, names, story.compared, cut) if names else None


def fixed_corner_plot(story: Story) -> Plot | None:
    fixed = story.fixed
    if fixed is None or fixed.snr_cut not in story.pooled:
        return None
    free = free_names(fixed.samples)
    sets = {
        r"$\Omega_{\rm m,0}$ free": story.pooled[fixed.snr_cut],
        rf"$\Omega_{{\rm m,0}} = {fixed.samples['Om0'][0]:.3g}$": fixed.samples,
    }
    names = [name for name in _TIED_TO_OM0 if name in free] or free
    plot = _corner(sets, names, story.compared, fixed.snr_cut)
    plain = dict(zip(sets, ("Om0 free", "Om0 fixed"), strict=True))
    return plot._replace(numbers=plot.numbers.replace({"series": plain}))


def _corner(sets: Mapping[str, Samples], names: list[str], truth: Truth, cut: float) -> Plot:
    """The 68% and 95% regions, with a table of medians and 68% intervals in the empty half."""
    ranges = [_range([one[name] for one in sets.values()], truth, name) for name in names]
    inches = 1 + max(0.95 * len(names), 7.5)
    figure = Figure(figsize=(inches, inches))
    grid = figure.add_gridspec(len(names), len(names))
    for column, row in combinations_with_replacement(range(len(names)), 2):
        axes, shown = figure.add_subplot(grid[row, column]), {names[column]: ranges[column]}
        _panel(axes, sets, shown | {names[row]: ranges[row]}, truth)
        labels = {"x": row == len(names) - 1, "y": column == 0 and row > 0}
        for axis, index in (axes.xaxis, column), (axes.yaxis, row):
            # Ticks cost more than all the rest, so only the outer panels have them.
            axis.set_ticks(_ticks(*ranges[index]) if labels[axis.axis_name] else [])
            axis.set_label_text(axis_label(names[index], "\n") * bool(labels[axis.axis_name]))
        axes.tick_params(labelsize=9, labelrotation=45, top=False, right=False)
    figure.align_labels()
    # The triangle shrinks until its diagonal clears the table's lower left corner.
    margin, cell = 1.15 / inches, 1 / len(names)
    end = (sum(_table(figure, sets, names, truth, cut)) - margin * (1 - cell)) / (1 + cell)
    end = float(np.clip(end, 0.5, 0.99))
    figure.subplots_adjust(margin, margin, end, end, 0.06, 0.06)
    frames = [
        pd.DataFrame({"series": k} | {n: one[n] for n in ordered(one)}) for k, one in sets.items()
    ]
    return Plot(figure, pd.concat(frames, ignore_index=True))


def _panel(
    axes: Axes, sets: Mapping[str, Samples], ranges: dict[str, tuple[float, float]], truth: Truth
) -> None:
    """Of one parameter, or of two."""
    x, *y = ranges.values()
    for index, samples in enumerate(sets.values()):
        columns, style = [samples[name] for name in ranges], line(index)
        if not y:
            density, edges = np.histogram(columns[0], _BINS, x, density=True)
            axes.stairs(density, edges, linewidth=1.2, **style)
            continue
        corner.hist2d(
            *columns,
            ax=axes,
            range=[x, *y],
            color=style["color"],
            bins=_BINS,
            smooth=0.7,
            levels=(0.68, 0.95),
            plot_datapoints=False,
            plot_density=False,
            no_fill_contours=True,
            contour_kwargs={"linestyles": [style["linestyle"]], "linewidths": 1},
            quiet=True,
        )
    for name, draw in zip(ranges, (axes.axvline, axes.axhline), strict=False):
        if name in truth:
            draw(truth[name], **_TRUTH)
    axes.set(xlim=x, ylim=y[0] if y else (0, 1.1 * axes.dataLim.ymax))


def _ticks(low: float, high: float) -> list[float]:
    """Clear of the ends, where their labels would meet the next panel's."""
    margin = 0.1 * (high - low)
    return [x for x in MaxNLocator(4).tick_values(low, high) if low + margin < x < high - margin]


def _range(columns: list[Array], truth: Truth, name: str) -> tuple[float, float]:
    ends = [end for column in columns for end in np.quantile(column, [0.002, 0.998])]
    ends += [truth[name]] if name in truth else []
    margin = 0.08 * (max(ends) - min(ends))
    return min(ends) - margin, max(ends) + margin


def _table(
    figure: Figure, sets: Mapping[str, Samples], names: list[str], truth: Truth, cut: float
) -> tuple[float, float]:
    """Its lower left corner, as shares of the figure."""
    inches = figure.get_figheight()
    font, width, height = (13, 1.35, 0.33) if len(names) > 8 else (10, 1.0, 0.27)
    columns = [["", *map(axis_label, names)]]
    for heading, samples in sets.items():
        cells = ("${}^{{+{}}}_{{-{}}}$".format(*interval(samples[name])) for name in names)
        columns.append([heading, *cells])
    if truth:
        errors = next(iter(sets.values()))
        columns.append(
            [
                "truth",
                *(
                    f"${rounded(truth[k], Band.of(errors[k]).half_width)}$" if k in truth else ""
                    for k in names
                ),
            ]
        )
    for place, column in enumerate(columns):
        x = 0.99 - (len(columns) - place - 0.5) * width / inches
        for row, text in enumerate(column):
            figure.text(
                x, 0.98 - (row + 1.7) * height / inches, text, ha="center", va="center", size=font
            )
        if place:
            style = line(place - 1) | {"linewidth": 2} if place <= len(sets) else _TRUTH
            ends = x + np.array([-0.35, 0.35]) * width / inches
            figure.add_artist(Line2D(ends, [0.98 - height / inches] * 2, **style))
    centre = 0.99 - (len(columns) - 1) / 2 * width / inches
    figure.text(centre, 0.98, cut_label(cut), ha="center", va="center", size=font + 1)
    return 0.99 - len(columns) * width / inches, 0.98 - (len(names) + 2.2) * height / inches
