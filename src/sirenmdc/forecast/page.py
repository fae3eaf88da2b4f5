"""A forecast's table, figures and page."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sirenmdc.audit.scores import REDSHIFT
from sirenmdc.forecast.cases import Case
from sirenmdc.io.files import write_bytes
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.report.figures import STYLE, line, logarithmic, panels
from sirenmdc.report.output import save_figure, save_page

_MAX_NOISE = 0.03
_MAX_PANELS = 4
"""Of durations. With more, the figures have the shortest."""


def table_of(cases: Sequence[Case]) -> pd.DataFrame:
    return pd.DataFrame([case.row() for case in cases])


def doubts(cases: Sequence[Case]) -> list[str]:
    """Return a sentence for each case whose figures are not to be trusted."""
    found = []
    for case in cases:
        name = f"{case.network}, {case.years:g} yr, S/N > {case.snr_cut:g}"
        if case.too_few_events:
            found.append(
                f"{name}: {case.n_events:,.0f} events are too few for a Gaussian to be trusted; "
                "run a challenge of that size."
            )
        elif case.noise > _MAX_NOISE:
            found.append(f"{name}: the forecast's own noise is up to {case.noise:.0%} of an error.")
    return found


def headline(cases: Sequence[Case]) -> pd.DataFrame:
    """Return the main columns as text, for people to read."""
    table, pivot = table_of(cases), f"H({REDSHIFT:g})"
    columns = {
        "network": ("network", "{}"),
        "years": ("years", "{:g}"),
        "snr_cut": ("S/N above", "{:g}"),
        "n_events": ("events", "{:,.0f}"),
        "sigma_H0": ("error on H0", "{:.3g}"),
        "sigma_Om0": ("on Om0", "{:.2g}"),
        "hubble_precision": (f"on {pivot}", "{:.2%}"),
        "bias_H0": ("bias of H0", "{:+.3g}"),
        "hubble_bias": (f"of {pivot}", "{:+.2%}"),
    }
    return pd.DataFrame(
        {title: table[k].map(form.format) for k, (title, form) in columns.items() if k in table}
    )


def write_forecast(cases: Sequence[Case], facts: dict[str, str], folder: Path) -> None:
    """Write forecast.csv, index.html, summary.json and figures/."""
    table = table_of(cases)
    write_bytes(folder / "forecast.csv", table.to_csv(index=False, float_format="%.6g").encode())
    with matplotlib.rc_context(STYLE):
        figures = {"cuts": _against_the_cut(cases), "hubble": _against_redshift(cases)}
        images = {name: save_figure(figure, folder, name) for name, figure in figures.items()}
    summary = {"facts": facts, "doubts": doubts(cases), "cases": [case.row() for case in cases]}
    main = headline(cases).to_dict("split")
    save_page("forecast.html", summary, folder, headline=main, images=images, pivot=REDSHIFT)


def _against_the_cut(cases: Sequence[Case]) -> Figure:
    table = table_of(cases)
    durations = sorted(set(table.years))[:_MAX_PANELS]
    figure, axes = _grid(durations, 2, sharex=True)
    quantities = {
        "error on $H_0$ [km/s/Mpc]": table.sigma_H0,
        f"precision on $H({REDSHIFT:g})$ [%]": 100 * table.hubble_precision,
    }
    for row, (label, values) in zip(axes, quantities.items(), strict=True):
        row[0].set_ylabel(label)
        for panel, years in zip(row, durations, strict=True):
            for index, network in enumerate(table.network.unique()):
                own = (table.network == network) & (table.years == years)
                panel.plot(
                    table.snr_cut[own], values[own], marker="o", **line(index), label=network
                )
        _fit_vertical_scale(row, values[table.years.isin(durations)])
    for panel in axes[-1]:
        panel.set_xlabel("S/N cut")
    axes[0, -1].legend()
    return figure


def _against_redshift(cases: Sequence[Case]) -> Figure:
    """At the lowest cut."""
    durations = sorted({case.years for case in cases})[:_MAX_PANELS]
    lowest = [one for one in cases if one.snr_cut == cases[0].snr_cut and one.years in durations]
    is_biased = cases[0].hubble_bias is not None
    figure, axes = _grid(durations, 1 + is_biased, sharex=True)
    for column, years in zip(axes.T, durations, strict=True):
        for index, case in enumerate(case for case in lowest if case.years == years):
            for panel, curve in zip(
                column, (case.hubble_precision, case.hubble_bias), strict=False
            ):
                panel.plot(REDSHIFTS, 100 * np.asarray(curve), **line(index), label=case.network)
        column[-1].set(xlabel="redshift $z$", xlim=REDSHIFTS[[0, -1]])
    for panel, word in zip(axes[:, 0], ("precision on", "bias of"), strict=False):
        panel.set_ylabel(f"{word} $H(z)$ [%]")
    _fit_vertical_scale(axes[0], 100 * np.array([case.hubble_precision for case in lowest]))
    axes[0, -1].legend()
    return figure


def _grid(durations: Sequence[float], n_rows: int, **options: bool) -> tuple[Figure, np.ndarray]:
    """Return a figure with a column of panels for each duration."""
    inches, shape = (1.5 + 4 * len(durations), 1 + 3 * n_rows), (n_rows, len(durations))
    figure, axes = panels(inches, shape, top=0.4, between=(0.15, 0.15), sharey="row", **options)
    for panel, years in zip(axes, durations, strict=False):
        panel.set_title(f"{years:g} yr")
    return figure, axes.reshape(shape)


def _fit_vertical_scale(row: np.ndarray, values: np.ndarray) -> None:
    """Make a row's shared axis logarithmic, unless the priors fix what it shows."""
    if values.min() > 0:
        row[0].set_ylim(values.min() / 1.15, values.max() * 1.15)
        logarithmic(row[0].yaxis)
