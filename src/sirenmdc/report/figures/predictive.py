"""The observed masses and distances against those that the fitted model predicts."""

import numpy as np

from sirenmdc.io.catalogs import COORDINATES
from sirenmdc.report.figures import COLOURS, MASS_UNIT, Numbers, Plot, logarithmic, panels
from sirenmdc.report.story import Story, label

_LABELS = (f"detector-frame $m_1$ {MASS_UNIT}", f"detector-frame $m_2$ {MASS_UNIT}", "$d_L$ [Gpc]")


def predictive_plot(story: Story) -> Plot | None:
    fit = next((fit for fits in story.by_cut.values() for fit in fits if fit.predictive), None)
    if fit is None:
        return None
    figure, grid = panels((12, 3.6), (1, 3), between=(0.15, 0), sharey=True)
    numbers = Numbers()
    for i, (axes, name) in enumerate(zip(grid, COORDINATES, strict=True)):
        edges, seen = fit.predictive["edges"][i], fit.predictive["observed"][:, i].mean(axis=0)
        low, high = np.quantile(fit.predictive["predicted"][:, i], [0.05, 0.95], axis=0)
        band = {"fill": True, "color": COLOURS[-1], "label": "predicted, 90%"}
        axes.stairs(high, edges, baseline=np.maximum(low, 0.1), **band)
        axes.plot(np.sqrt(edges[1:] * edges[:-1]), seen, "k.", label="observed")
        axes.set(xlabel=_LABELS[i], xlim=edges[[0, -1]])
        axes.text(
            0.04,
            0.95,
            f"p = {fit.predictive['p_value'][i]:.2f}",
            transform=axes.transAxes,
            va="top",
        )
        numbers.add(name, label(fit), x=edges[:-1], x_end=edges[1:], y=seen, low=low, high=high)
    grid[0].set(ylabel="events in a bin", ylim=(0.5, 3 * fit.predictive["observed"].max()))
    logarithmic(*(axes.xaxis for axes in grid), grid[0].yaxis)
    grid[0].legend(loc="lower center")
    return numbers.with_figure(figure)
