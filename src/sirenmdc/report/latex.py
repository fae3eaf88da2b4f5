"""The table of medians and 68% intervals, for a paper."""

from collections.abc import Sequence

from sirenmdc.io.posterior import Posterior
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report.figures import axis_label
from sirenmdc.report.rounding import rounded
from sirenmdc.report.statistics import Band, Truth, interval
from sirenmdc.report.story import all_names, free_names


def parameter_table(fits: Sequence[Posterior], truth: Truth) -> str:
    """A plain `tabular`, which needs no package."""
    methods = [fit.name.replace("_", r"\_") for fit in fits]
    rows = [["", *methods], ["", *(f"S/N $> {fit.snr_cut:g}$" for fit in fits)]]
    for name in all_names(fits):
        symbol = axis_label(name) if name in KNOWN_PARAMETERS else name.replace("_", r"\_")
        rows.append([symbol, *(_cell(fit, name) for fit in fits)])
    if truth:
        true = (_true_cell(fits, name, truth) for name in all_names(fits))
        rows = [[*row, cell] for row, cell in zip(rows, ["truth", "", *true], strict=True)]
    lines = [" & ".join(row) + r" \\" for row in rows]
    columns = "l" + "c" * (len(rows[0]) - 1)
    body = [r"\hline", *lines[:2], r"\hline", *lines[2:], r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def _true_cell(fits: Sequence[Posterior], name: str, truth: Truth) -> str:
    samples = next(fit.samples[name] for fit in fits if name in fit.samples)
    return f"${rounded(truth[name], Band.of(samples).half_width)}$" if name in truth else "--"


def _cell(fit: Posterior, name: str) -> str:
    if name not in fit.samples:
        return "--"
    median, above, below = interval(fit.samples[name])
    return (
        f"${median}^{{+{above}}}_{{-{below}}}$"
        if name in free_names(fit.samples)
        else f"${median}$"
    )
