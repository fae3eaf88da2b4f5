"""Figure 1: the S/N distribution, and each cut's masses and redshifts against the model."""

import numpy as np
from matplotlib.axes import Axes

from sirenmdc.arrays import Array
from sirenmdc.models.curves import MASSES, mass_curve, rate_curve
from sirenmdc.models.population import Population
from sirenmdc.report.figures import MASS_UNIT, MODEL_LINE, Numbers, Plot, line, logarithmic, panels
from sirenmdc.report.story import Story, cut_label


def catalogue_plot(story: Story) -> Plot | None:
    fits = {cut: fits[0] for cut, fits in story.by_cut.items() if fits[0].events}
    if story.observed_snr is None or not fits or not (model := story.model(fits[min(fits)])):
        return None
    population = Population.at(*model)
    (figure, (loudness, masses, redshifts)), numbers = panels((12, 3.9), (1, 3)), Numbers()
    _loudness(loudness, story, numbers)

    events = {cut: _source_frame(story, cut, fit.events, population) for cut, fit in fits.items()}
    mass, z = events[min(events)]
    n_bins = int(np.clip(np.sqrt(len(z)), 8, 50))
    mass_edges = np.geomspace(0.85 * mass.min(), 1.15 * mass.max(), n_bins + 1)
    z_edges = np.linspace(0, max(4, 1.05 * z.max()), n_bins + 1)
    for index, (cut, (mass, z)) in enumerate(events.items()):
        name = f"{cut_label(cut)}: {len(z):,} events"
        loudness.axvline(cut, **line(index), label=name)
        rate = np.histogram(z, z_edges)[0] / np.diff(z_edges) / story.observing_time_yr
        density = np.histogram(mass, mass_edges, density=True)[0]
        for axes, panel, y, x in (
            (masses, "mass", density, mass_edges),
            (redshifts, "z", rate, z_edges),
        ):
            axes.stairs(y, x, **line(index), linewidth=1.5, label=cut_label(cut))
            numbers.add(panel, cut_label(cut), x=x[:-1], x_end=x[1:], y=y)
    z = np.linspace(0, z_edges[-1], 300)
    curves = (
        (masses, "mass", MASSES, mass_curve(population)),
        (redshifts, "z", z, rate_curve(population, z)),
    )
    for axes, panel, x, y in curves:
        axes.plot(x, y, **MODEL_LINE, label=f"{story.model_name}, all sources")
        numbers.add(panel, story.model_name, x=x, y=y)

    masses.set(xlim=mass_edges[[0, -1]], ylim=(1e-5, 20))
    masses.set(xlabel=f"source-frame $m_1$ {MASS_UNIT}", ylabel=r"$p(m_1)$ [$M_\odot^{-1}$]")
    redshifts.set(xlim=z_edges[[0, -1]], xlabel="redshift $z$")
    redshifts.set_ylabel(r"${\rm d}N\,/\,{\rm d}t_{\rm d}\,{\rm d}z$ [yr$^{-1}$]")
    redshifts.set_ylim(0.5 / z_edges[1] / story.observing_time_yr, 3 * y.max())
    logarithmic(loudness.xaxis, loudness.yaxis, masses.xaxis, masses.yaxis, redshifts.yaxis)
    loudness.legend(loc="lower left", frameon=True, framealpha=1, edgecolor="none")
    masses.legend(loc="upper right")
    return numbers.with_figure(figure)


def _loudness(axes: Axes, story: Story, numbers: Numbers) -> None:
    name, snr = (
        ("true", story.sources["snr"]) if story.sources else ("observed", story.observed_snr)
    )
    snr = np.sort(np.asarray(snr))
    level = np.geomspace(max(snr[0], 1), snr[-1], 300)
    count = len(snr) - np.searchsorted(snr, level)
    axes.plot(level, count, color="black")
    axes.set(xlim=(0.9 * level[0], 1.1 * level[-1]), ylim=(0.7, 1.5 * len(snr)))
    axes.set(xlabel=f"{name} S/N", ylabel="sources above that S/N")
    numbers.add("snr", name, x=level, y=count)


def _source_frame(
    story: Story, cut: float, events: dict, population: Population
) -> tuple[Array, Array]:
    """True values if they are known, and otherwise measured ones in the model's cosmology."""
    if story.sources:
        row = story.sources["public_row"]
        passed = (row >= 0) & (np.asarray(story.observed_snr)[row] > cut)
        mass, z = story.sources["mass_1_det"][passed], story.sources["redshift"][passed]
    else:
        mass, z = events["mass_1_det"], population.cosmology.redshift(events["luminosity_distance"])
    return mass / (1 + z), z
