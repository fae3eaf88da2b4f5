"""The P-P plot of an audit or a calibration."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from sirenmdc.arrays import Array
from sirenmdc.report.figures import COLOURS


def rank_plot(ranks: Mapping[str, Array]) -> Figure:
    """A P-P plot, and its departure from the diagonal in units of the binomial error."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    plain, scaled = figure.subplots(1, 2)
    level = np.linspace(0, 1, 201)[1:-1]
    styles = ((colour, dash) for dash in ("-", "--", ":") for colour in COLOURS)
    for (name, values), (colour, dash) in zip(ranks.items(), styles, strict=False):
        share = np.searchsorted(np.sort(values), level) / len(values)
        error = np.sqrt(level * (1 - level) / len(values))
        plain.plot(level, share, color=colour, linestyle=dash, linewidth=1.2, label=name)
        scaled.plot(level, (share - level) / error, color=colour, linestyle=dash, linewidth=1.2)
    for sigmas in 1, 2, 3:
        scaled.axhspan(-sigmas, sigmas, color="black", alpha=0.06, linewidth=0)
    plain.plot([0, 1], [0, 1], color="black", linewidth=0.8)
    plain.set(xlabel="level", ylabel="share of ranks below it", xlim=(0, 1), ylim=(0, 1))
    scaled.set(xlabel="level", ylabel="excess over the level [standard errors]", xlim=(0, 1))
    figure.legend(loc="outside right upper")
    return figure
