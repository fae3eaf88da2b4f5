"""Figure 4: what each cut says of the cosmology, the masses and the rate."""

import numpy as np
from matplotlib.axes import Axes

from sirenmdc.arrays import Array
from sirenmdc.models.curves import MASSES, REDSHIFTS
from sirenmdc.report.densities import CosmologyDensity
from sirenmdc.report.figures import (
    MASS_UNIT,
    MODEL_LINE,
    Numbers,
    Plot,
    axis_label,
    line,
    logarithmic,
    panels,
)
from sirenmdc.report.statistics import Band
from sirenmdc.report.story import Story, cut_label, free_names


def cuts_plot(story: Story) -> Plot | None:
    if not story.pooled:
        return None
    has_cosmology = all({"H0", "Om0"} <= set(free_names(one)) for one in story.pooled.values())
    figure, grid = panels((8 + 4 * has_cosmology, 3.9), (1, 2 + has_cosmology), top=0.3)
    (*cosmology, masses, rates), numbers = grid, Numbers()
    for axes in cosmology:
        _cosmology(axes, story, numbers)
    _bands(masses, "mass", MASSES, story, numbers)
    masses.set(xlim=(3, 150), ylim=(1e-5, 20))
    logarithmic(masses.xaxis, masses.yaxis)
    masses.set(xlabel=f"source-frame $m_1$ {MASS_UNIT}", ylabel=r"$p(m_1)$ [$M_\odot^{-1}$]")
    _bands(rates, "rate", REDSHIFTS, story, numbers)
    rates.set(xlim=REDSHIFTS[[0, -1]], ylim=(0, 1.45 * rates.dataLim.ymax), xlabel="redshift $z$")
    rates.set_ylabel(r"${\rm d}N\,/\,{\rm d}t_{\rm d}\,{\rm d}z$ [yr$^{-1}$]")
    rates.ticklabel_format(axis="y", scilimits=(0, 3), useMathText=True)
    return numbers.with_figure(figure)


def _cosmology(axes: Axes, story: Story, numbers: Numbers) -> None:
    ends = [
        np.quantile(np.concatenate([one[name] for one in story.pooled.values()]), [0, 1])
        for name in ("H0", "Om0")
    ]
    H0, Om0 = np.meshgrid(*(np.linspace(low, high, 100) for low, high in ends))
    merits = []
    for index, (cut, samples) in enumerate(story.pooled.items()):
        density, style = CosmologyDensity(samples), line(index)
        values, levels = density(H0, Om0), [density.level(0.95), density.level(0.6827)]
        axes.contourf(H0, Om0, values, [levels[1], np.inf], colors=style["color"], alpha=0.25)
        lines = axes.contour(
            H0, Om0, values, levels, colors=style["color"], linestyles=[style["linestyle"]]
        )
        for share, path in zip((95, 68), lines.get_paths(), strict=True):
            x, y = np.asarray(path.vertices).T
            numbers.add("cosmology", f"{cut_label(cut)}, {share}%", x=x, y=y)
        axes.plot([], [], **style)
        merits.append(density.figure_of_merit())
    if story.truth:
        axes.plot(
            story.truth["H0"],
            story.truth.get("Om0", np.nan),
            "k+",
            markersize=11,
            markeredgewidth=1.6,
        )
    axes.set(xlabel=axis_label("H0"), ylabel=axis_label("Om0"))
    _legend(axes, "cosmology", merits, story, numbers)


def _bands(axes: Axes, panel: str, grid: Array, story: Story, numbers: Numbers) -> None:
    merits = []
    for index, (cut, curves) in enumerate(story.curves.items()):
        band, style = Band.of(curves[panel]), line(index)
        axes.fill_between(grid, band.low, band.high, facecolor=style["color"], alpha=0.3)
        axes.plot(grid, band.median, **style)
        numbers.add(panel, cut_label(cut), x=grid, y=band.median, low=band.low, high=band.high)
        merits.append(band.figure_of_merit(grid))
    if story.truth:
        axes.plot(grid, true := story.true_curves[panel], **MODEL_LINE)
        numbers.add(panel, "truth", x=grid, y=true)
    _legend(axes, panel, merits, story, numbers)


def _legend(axes: Axes, panel: str, merits: list[float], story: Story, numbers: Numbers) -> None:
    """Each cut's figure of merit is given as a multiple of the highest cut's."""
    labels = []
    for cut, merit in zip(story.pooled, merits, strict=True):
        numbers.add(f"{panel}: figure of merit", cut_label(cut), y=merit)
        is_gain = cut != max(story.pooled) and np.isfinite(gain := merit / merits[-1])
        labels.append(cut_label(cut) + (rf", FoM $\times\,{gain:.2f}$" if is_gain else ""))
    axes.legend(axes.lines, labels + ["truth"] * bool(story.truth), loc="upper right")
