"""One self-contained HTML page, with its figures and numbers beside it."""

import json
from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from math import floor, log10
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from sirenmdc import __version__
from sirenmdc.io.files import write_bytes
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.report.figures import corner_plot, expansion_plot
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
    summary = provenance._asdict() | {
        "truth": truth,
        "fits": [summarise(fit, truth) for fit in good],
        "failed_fits": [summarise(fit, truth) for fit in fits if not fit.converged],
    }
    images = {name: _save_figure(name, good, truth, folder / "figures") for name in _FIGURES}
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html").render(
        summary,
        columns=list(zip(map(label, good), summary["fits"], good, strict=True)),
        parameters=PARAMETERS,
        images=images,
        rounded=_rounded,
        version=__version__,
    )
    write_bytes(folder / "summary.json", json.dumps(summary, indent=2).encode())
    write_bytes(folder / "index.html", page.encode())
    return folder / "index.html"


def _save_figure(name: str, fits: Sequence[Posterior], truth: Truth, folder: Path) -> str:
    """Write the figure as PDF and PNG, and give the PNG in base 64."""
    if not fits:
        for stale in folder.glob(f"{name}.*"):
            stale.unlink()
        return ""
    plot, dpi = _FIGURES[name]
    figure = plot(fits, truth)
    for suffix in "pdf", "png":
        figure.savefig(image := BytesIO(), format=suffix, dpi=dpi)
        write_bytes(folder / f"{name}.{suffix}", image.getvalue())
    return b64encode(image.getvalue()).decode()


def _rounded(value: float, error: float) -> str:
    """To the second significant digit of the error."""
    return f"{value:.{max(0, 1 - floor(log10(error or 1)))}f}"
