"""Figures 6 and 8: where the events lie whose likelihoods follow each parameter most closely."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model
from sirenmdc.report.figures import MASS_UNIT, Numbers, Plot, axis_label, logarithmic, panels
from sirenmdc.report.story import Story, free_names

_FACTORS = {"H0": (0.62, 1, 1.39), "Om0": (0.22, 1, 2.4), "mu_g": (0.82, 1, 1.15), "gamma": (1,)}
"""The curves' values, over the model's: those of the study, over its own."""
_DISTANCES = (1, 2, 6, 16)
_BINS = 30
_COLOUR_SCALE: dict = {"cmap": "RdBu_r", "clim": (-1, 1), "linewidth": 0, "antialiased": False}
_CURVE_HEIGHT = 1.9
_DASHES = {1: ("-",), 3: ((0, (1, 1)), "-", (0, (4, 1.5)))}


def maps_plot(story: Story) -> Plot | None:
    return _maps(next((f for f in story.top_fits if "log_likelihood" in f.events), None), story)


def fixed_maps_plot(story: Story) -> Plot | None:
    return _maps(story.fixed, story)


def _maps(fit: Posterior | None, story: Story) -> Plot | None:
    names = [name for name in _FACTORS if fit and name in free_names(fit.samples)]
    if fit is None or not names or "log_likelihood" not in fit.events:
        return None
    shape = (2, 2) if len(names) == 4 else (1, len(names))
    width, height = 1.9 + 4.3 * shape[1], 0.5 + 4 * shape[0]
    margins: dict = {"left": 0.7, "right": 1.2, "top": 0.35, "between": (0.15, 0.45)}
    figure, grid = panels((width, height), shape, **margins, sharex=True, sharey=True)
    numbers = Numbers()
    place = fit.events["mass_1_det"], fit.events["luminosity_distance"]
    edges = [np.geomspace(0.99 * x.min(), 1.01 * x.max(), _BINS + 1) for x in place]
    terms, model = fit.events["log_likelihood"].astype(float), story.model(fit)
    counts = np.histogram2d(*place, edges)[0]
    for axes, name in zip(grid, names, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            values = _standardised(fit.samples[name][fit.events["sample"]])
            correlation = values @ _standardised(terms) / len(values)
            mean = np.histogram2d(*place, edges, weights=correlation)[0] / counts
        # Only the bins that hold events are drawn, since a PDF has a path for each.
        x, y = np.nonzero(np.isfinite(mean))
        corners = edges[0][np.add.outer(x, [0, 1, 1, 0])], edges[1][np.add.outer(y, [0, 0, 1, 1])]
        image = PolyCollection(list(np.dstack(corners)), array=mean[x, y], **_COLOUR_SCALE)
        axes.add_collection(image)
        numbers.add(name, "events", x=place[0], y=place[1], correlation=correlation)
        if model and name in model[0]:
            _curves(axes, name, *model, edges, numbers)
        axes.set_facecolor("0.86")
        axes.set_title(axis_label(name), y=1)
        axes.set(xlim=edges[0][[0, -1]], ylim=(min(edges[1][0], 0.7), 1.8 * max(edges[1][-1], 35)))
        axes.set(xlabel=f"detector-frame $m_1$ {MASS_UNIT}", ylabel="$d_L$ [Gpc]")
        axes.label_outer()
    logarithmic(grid[0].xaxis, grid[0].yaxis)
    bar = figure.add_axes((1 - 1.05 / width, 0.6 / height, 0.2 / width, 1 - 0.95 / height))
    figure.colorbar(image, bar, label="mean Pearson correlation", ticks=np.linspace(-1, 1, 5))
    return numbers.with_figure(figure)


def _standardised(draws: Array) -> Array:
    return (draws - draws.mean(axis=0)) / draws.std(axis=0)


def _curves(
    axes: Axes,
    name: str,
    point: dict[str, float],
    model: Model,
    edges: list[Array],
    numbers: Numbers,
) -> None:
    """m p(m) in the detector frame, each standing on its distance. Heights go as its root."""
    mass = np.geomspace(edges[0][0], edges[0][-1], 300)
    outline = [withStroke(linewidth=2.2, foreground="white")]
    for factor, dashes in zip(_FACTORS[name], _DASHES[len(_FACTORS[name])], strict=True):
        value = float(np.clip(factor * point[name], *PARAMETERS[name].valid))
        population = Population.at(point | {name: value}, model)
        for distance in _DISTANCES:
            z = population.cosmology.redshift(np.array(float(distance)))
            density = mass / (1 + z) * population.mass.at(z).primary(mass / (1 + z))
            height = distance * _CURVE_HEIGHT ** np.sqrt(density / (density.max() or 1))
            shown = f"{value:.3g}" if distance == _DISTANCES[0] else None
            style: dict = {"color": "black", "linewidth": 0.9, "path_effects": outline}
            axes.plot(mass, height, linestyle=dashes, label=shown, **style)
            numbers.add(name, f"curve at {value:.4g}, {distance} Gpc", x=mass, y=density)
            if factor == 1:
                where: dict = {"xycoords": ("axes fraction", "data"), "ha": "right", "va": "top"}
                axes.annotate(f"z = {z:.2f}", (0.985, 0.93 * distance), **where, size=11)
    if len(_FACTORS[name]) > 1:
        axes.legend(loc="upper left", ncols=3, fontsize=11, columnspacing=1.2)
