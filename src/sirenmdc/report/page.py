"""One self-contained HTML page, with its figures and numbers beside it."""

from collections.abc import Sequence
from math import floor, log10
from pathlib import Path
from typing import Any, NamedTuple

from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.report.figures import corner_plot, expansion_plot
from sirenmdc.report.output import save_figure, save_page
from sirenmdc.report.statistics import Truth, label, summarise

_FIGURES = {"hubble": (expansion_plot, 150), "corner": (corner_plot, 110)}


class Provenance(NamedTuple):
    challenge_id: str
    submission_id: str
    is_open: bool
    origin_verified: bool
    after_unblinding: bool
    source_count: int | None


def write_report(
    fits: Sequence[Posterior], truth: Truth, provenance: Provenance, folder: Path
) -> Path:
    """Write index.html, summary.json and figures/. Without a truth, the report is blinded."""
    fits = sorted(fits, key=lambda fit: (fit.attributes["snr_cut"], fit.attributes["method"]))
    good = [fit for fit in fits if fit.converged]
    summary: dict[str, Any] = provenance._asdict() | {
        "truth": truth,
        "fits": [summarise(fit, truth) for fit in good],
        "failed_fits": [summarise(fit, truth) for fit in fits if not fit.converged],
    }
    images = {}
    for name, (plot, dpi) in _FIGURES.items():
        if good:
            images[name] = save_figure(plot(good, truth), folder, name, dpi)
        else:
            for stale in folder.glob(f"figures/{name}.*"):
                stale.unlink()
    columns = list(zip(map(label, good), summary["fits"], good, strict=True))
    extras = {"columns": columns, "parameters": PARAMETERS, "images": images, "rounded": _rounded}
    return save_page("report.html", summary, folder, **extras)


def _rounded(value: float, error: float) -> str:
    """To the second significant digit of the error."""
    return f"{value:.{max(0, 1 - floor(log10(error or 1)))}f}"
