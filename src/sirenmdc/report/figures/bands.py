"""The flexible fits, as bands of the masses, the rate and H(z), with a row for each."""

import numpy as np
from matplotlib.axes import Axes

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import MASSES, REDSHIFTS, mass_curve, rate_curve
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model
from sirenmdc.report.figures import MASS_UNIT, MODEL_LINE, Numbers, Plot, line, logarithmic, panels
from sirenmdc.report.flexible import flexible_fits, prior_share
from sirenmdc.report.statistics import Band
from sirenmdc.report.story import Story, hubble_draws, label

MOST_ROWS = 6
_DRAWS = 200
_EPOCHS = (0.0, 1.0, 3.0)
"""The redshifts at which masses that evolve are drawn."""


def bands_plot(story: Story) -> Plot | None:
    """Each model is drawn once, by its first method at its lowest cut."""
    first = {fit.variant: fit for fit in reversed(flexible_fits(story))}
    if not (fits := list(first.values())[::-1][:MOST_ROWS]):
        return None
    figure, grid = panels((13.5, 0.3 + 3.5 * len(fits)), (len(fits), 3), top=0.35, right=0.7,
                          between=(0.9, 0.95))  # fmt: skip
    numbers = Numbers()
    for fit, (masses, rates, hubble) in zip(fits, grid.reshape(-1, 3), strict=True):
        _draw_row(fit, story, {"mass": masses, "rate": rates, "hubble": hubble}, numbers)
        masses.set(xlim=(3, 150), ylim=(1e-5, 2), xlabel=f"source-frame $m_1$ {MASS_UNIT}")
        logarithmic(masses.xaxis, masses.yaxis)
        masses.set_ylabel(r"$p(m_1)$ [$M_\odot^{-1}$]")
        masses.legend(loc="upper right")
        masses.set_title(label(fit), loc="left", parse_math=False)
        rates.set(ylim=(0, None), ylabel=r"${\rm d}N\,/\,{\rm d}t_{\rm d}\,{\rm d}z$ [yr$^{-1}$]")
        rates.ticklabel_format(axis="y", scilimits=(0, 3), useMathText=True)
        hubble.set_ylabel(r"$H(z)\,/\,(1+z)$ [km/s/Mpc]")
        for axes in rates, hubble:
            axes.set(xlim=REDSHIFTS[[0, -1]], xlabel="redshift $z$")
        if (share := prior_share(fit)) is not None:
            colour, beside = line(1)["color"], hubble.twinx()
            beside.plot(REDSHIFTS, 100 * share, **line(1))
            beside.set_ylim(0, 100)
            beside.set_ylabel("variance from the prior [%]", color=colour)
            numbers.add("prior's share", label(fit), x=REDSHIFTS, y=share)
    return numbers.with_figure(figure)


def _draw_row(fit: Posterior, story: Story, axes: dict[str, Axes], numbers: Numbers) -> None:
    for panel, series in _curves(fit).items():
        x = MASSES if panel == "mass" else REDSHIFTS
        unit = 1 + x if panel == "hubble" else 1
        for index, (name, draws) in enumerate(series.items()):
            (low, median, high), style = (y / unit for y in Band.of(draws)), line(index)
            axes[panel].fill_between(x, low, high, facecolor=style["color"], alpha=0.3)
            axes[panel].plot(x, median, **style, label=name)
            numbers.add(panel, f"{label(fit)}, {name}", x=x, y=median, low=low, high=high)
        if story.truth:
            true = story.true_curves[panel] / unit
            axes[panel].plot(x, true, **MODEL_LINE, label="truth, z = 0")
            numbers.add(panel, f"{label(fit)}, truth", x=x, y=true)


def _curves(fit: Posterior) -> dict[str, dict[str, Array]]:
    """Return each panel's curves by name, as (draw, knot). A user's own model brings its own."""
    masses, rates = {"z = 0": fit.curves.get("mass")}, fit.curves.get("rate")
    if model := Model.built_in(fit.model):
        rows = np.column_stack([fit.samples[name] for name in model.names])
        drawn = [Population.of(row, model) for row in rows[:: -(-len(rows) // _DRAWS)]]
        epochs = _EPOCHS if drawn[0].mass.evolves() else _EPOCHS[:1]
        masses = {f"z = {z:g}": np.array([mass_curve(one, z) for one in drawn]) for z in epochs}
        rates = np.array([rate_curve(one) for one in drawn])
    return {"mass": masses, "rate": {"rate": rates}, "hubble": {"H/(1+z)": hubble_draws(fit)}}
