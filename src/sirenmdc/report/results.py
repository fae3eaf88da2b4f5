"""One fit's results as a table, as text, as bands and as a corner plot."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import posterior
from sirenmdc.models.curves import MASSES, REDSHIFTS, curves
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import Model
from sirenmdc.report.doubts import doubts
from sirenmdc.report.model_check import model_check_line, model_tests
from sirenmdc.report.rounding import rounded
from sirenmdc.report.story import free_names, hubble_draws, leading

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


def summary_rows(fit: posterior.Posterior) -> dict[str, dict[str, float]]:
    """Return each parameter's median, deviation, 90% interval and effective number of samples."""
    names, rows = ordered(fit.samples), {}
    effective = np.broadcast_to(fit.diagnostics.get("effective_samples", np.nan), len(names))
    for name, count in zip(names, effective, strict=True):
        samples = fit.samples[name]
        low, median, high = np.quantile(samples, [0.05, 0.5, 0.95]).tolist()
        rows[name] = {
            "median": median,
            "std": float(samples.std()) if np.ptp(samples) > 0 else 0.0,
            "low_90": low,
            "high_90": high,
            "effective_samples": float(count),
        }
    return rows


def results_text(fit: posterior.Posterior) -> str:
    """Return the table that `fit` prints, with the check of the model and each doubt below it."""
    table = [["parameter", "median", "deviation", "90% interval", "effective samples"]]
    for name, row in summary_rows(fit).items():
        median, error, low, high = (rounded(x, row["std"]) for x in list(row.values())[:4])
        spread = [error, f"{low} to {high}", f"{row['effective_samples']:.0f}"]
        table.append([name, median, *(spread if row["std"] else ["fixed", "", ""])])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for name, *cells in table
    ]
    # Events' names are the user's text, and must not steer the terminal.
    found = ["".join(filter(str.isprintable, f"doubt: {one.message}")) for one in doubts(fit)]
    check = model_check_line(model_tests(fit.diagnostics))
    return "\n".join([*lines, "", check, *(found or ["No check gives a reason for doubt."])])


class Posterior(posterior.Posterior):
    """The samples of a fit, its diagnostics, and the usual ways of looking at them."""

    def summary(self) -> DataFrame:
        """Return a row for each parameter: its median, deviation, 90% interval and sample size."""
        from pandas import DataFrame

        self._require_samples()
        return DataFrame.from_dict(summary_rows(self), orient="index").rename_axis("parameter")

    def doubts(self) -> list[str]:
        """Return each thing that makes the results doubtful, as `sirenmdc fit` prints it."""
        self._require_samples()
        return [doubt.message for doubt in doubts(self)]

    def bands(self, level: float = 0.9) -> dict[str, DataFrame]:
        """Return the median and the central interval of three functions of the population.

        `hubble` is H(z) in km/s/Mpc, `mass` is p(m1) today per solar mass, and `rate` is the number
        of mergers per detector-frame year and unit redshift (Eq. 13 of the study). An outside entry
        records no model of the masses or the rate, and has `hubble` alone.
        """
        from pandas import DataFrame

        self._require_samples()
        if not 0 < level < 1:
            raise UserError(f"the level {level:g} is not between 0 and 1; give one such as 0.9")
        drawn: Mapping[str, Array] = self.curves
        if not drawn and not self.team and (model := Model.built_in(self.model)):
            drawn = curves(self.samples, model)
        drawn = {**drawn, "hubble": hubble_draws(self)}
        grids = {"hubble": {"z": REDSHIFTS}, "mass": {"mass_1": MASSES}, "rate": {"z": REDSHIFTS}}
        levels = {"low": (1 - level) / 2, "median": 0.5, "high": (1 + level) / 2}
        return {
            name: DataFrame(
                grid | {k: np.quantile(drawn[name], q, axis=0) for k, q in levels.items()}
            )
            for name, grid in grids.items()
            if len(drawn.get(name, ()))
        }

    def corner(
        self, names: Sequence[str] | None = None, truth: Mapping[str, float] | None = None,
        **options: Any,
    ) -> Figure:  # fmt: skip
        """Draw the 68% and 95% regions of the named parameters, with `corner.corner`'s options.

        By default they are the free ones, or of a larger model the first sixteen.
        """
        import corner

        from sirenmdc.report.figures import COLOURS, axis_label

        self._require_samples()
        free = free_names(self.samples)
        names = leading(free) if names is None else [names] if isinstance(names, str) else names
        if not names or set(names) - set(free):
            raise UserError(f"name some of the free parameters, which are {', '.join(free)}")
        defaults = {
            "labels": [axis_label(name) for name in names],
            "truths": [truth.get(name) for name in names] if truth else None,
            "levels": (0.68, 0.95),
            "smooth": 0.7,
            "color": COLOURS[0],
            "truth_color": "black",
            "plot_datapoints": False,
            "quiet": True,
        }
        table = np.column_stack([self.samples[name] for name in names])
        return corner.corner(table, **defaults | options)

    def _require_samples(self) -> None:
        if not self.samples:
            cause = self.attributes.get("failure", "it has no samples")
            raise UserError(f"this fit failed: {cause}")
