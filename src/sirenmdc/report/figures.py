"""The report's figures."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import corner
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.cosmology import FlatLCDM
from sirenmdc.models.parameters import NAMES, PARAMETERS
from sirenmdc.report.statistics import REDSHIFTS, Expansion, Truth, label

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


def corner_plot(fits: Sequence[Posterior], truth: Truth) -> Figure:
    """Every parameter and pair, with the 68% and 95% regions."""
    clouds = [np.column_stack([fit.samples[name] for name in NAMES]) for fit in fits]
    true = [truth[name] for name in NAMES] if truth else None
    ends = [np.quantile(cloud, [0.001, 0.999], axis=0) for cloud in clouds]
    extent = np.vstack([*ends, true] if true else ends)
    low, high = extent.min(axis=0), extent.max(axis=0)
    ranges = np.column_stack([low - 0.05 * (high - low), high + 0.05 * (high - low)])
    figure, handles = Figure(figsize=(20, 20)), []
    for fit, cloud, colour in zip(fits, clouds, cycle(_COLOURS), strict=False):
        corner.corner(
            cloud,
            fig=figure,
            range=ranges,
            color=colour,
            labels=[_axis_label(name) for name in NAMES],
            label_kwargs={"fontsize": 14},
            labelpad=0.12,
            truths=true if fit is fits[-1] else None,
            truth_color="black",
            bins=24,
            smooth=1.0,
            levels=(0.68, 0.95),
            max_n_ticks=3,
            plot_datapoints=False,
            plot_density=False,
            no_fill_contours=True,
            hist_kwargs={"density": True, "linewidth": 1.5},
            quiet=True,
        )
        handles.append(Line2D([], [], color=colour, linewidth=3, label=label(fit)))
    for diagonal in figure.axes[:: len(NAMES) + 1]:
        diagonal.set_ylim(0, 1.1 * diagonal.dataLim.ymax)
    if truth:
        handles.append(Line2D([], [], color="black", marker="s", label="truth"))
    figure.legend(handles=handles, loc="upper right", bbox_to_anchor=(0.9, 0.9), fontsize=24)
    figure.subplots_adjust(left=0.06, bottom=0.06, right=0.99, top=0.99)
    return figure


def expansion_plot(fits: Sequence[Posterior], truth: Truth) -> Figure:
    """H(z) / (1 + z) with its 68% band, above its relative precision."""
    figure = Figure(figsize=(7, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    stretch = 1 + REDSHIFTS
    for fit, colour in zip(fits, cycle(_COLOURS), strict=False):
        band = Expansion.of(fit)
        top.plot(REDSHIFTS, band.median / stretch, color=colour, label=label(fit))
        top.fill_between(REDSHIFTS, band.low / stretch, band.high / stretch, fc=colour, alpha=0.25)
        bottom.plot(REDSHIFTS, 100 * band.precision, color=colour)
        bottom.axvline(REDSHIFTS[band.precision.argmin()], color=colour, linestyle=":")
    if truth:
        true = FlatLCDM(truth["H0"], truth["Om0"]).hubble(REDSHIFTS)
        top.plot(REDSHIFTS, true / stretch, "k--", label="truth")
    top.set_ylabel("$H(z)\\,/\\,(1+z)$ [km/s/Mpc]")
    top.legend()
    bottom.set(
        xlabel="redshift $z$", ylabel="precision [%]", xlim=REDSHIFTS[[0, -1]], ylim=(0, None)
    )
    return figure


def rank_plot(ranks: Mapping[str, Array]) -> Figure:
    """A P-P plot, and its departure from the diagonal in units of the binomial error."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    plain, scaled = figure.subplots(1, 2)
    level = np.linspace(0, 1, 201)[1:-1]
    styles = ((colour, dash) for dash in ("-", "--", ":") for colour in _COLOURS)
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


def _axis_label(name: str) -> str:
    symbol, unit = PARAMETERS[name][:2]
    return f"${symbol}$\n[{unit}]" if unit else f"${symbol}$"
