"""One self-contained HTML page, with its figures and numbers beside it."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd

from sirenmdc.io.files import write_bytes
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report import judgement, statistics
from sirenmdc.report.figures import (
    STYLE,
    catalogue,
    corners,
    cuts,
    hubble,
    maps,
    predictive,
    timing,
)
from sirenmdc.report.latex import parameter_table
from sirenmdc.report.output import save_figure, save_page
from sirenmdc.report.rounding import rounded
from sirenmdc.report.statistics import summarise
from sirenmdc.report.story import Story, all_names, label

_FIGURES = {
    "catalogue": catalogue.catalogue_plot,
    "timing": timing.timing_plot,
    "corner": corners.corner_plot,
    "entries": corners.entries_plot,
    "cuts": cuts.cuts_plot,
    "hubble": hubble.hubble_plot,
    "maps": maps.maps_plot,
    "fixed-corner": corners.fixed_corner_plot,
    "fixed-maps": maps.fixed_maps_plot,
    "predictive": predictive.predictive_plot,
}


class Provenance(NamedTuple):
    challenge_id: str
    submission_id: str
    is_open: bool
    origin_verified: bool
    after_unblinding: bool
    source_count: int | None
    submission_verified: bool = False


def write_report(story: Story, provenance: Provenance, folder: Path) -> Path:
    """Write index.html, summary.json and figures/."""
    truth = story.truth
    summary: dict[str, Any] = provenance._asdict() | {
        "truth": truth,
        "verdict": judgement.judge(story),
        "fits": [summarise(fit, story) for fit in story.results],
        "failed_fits": [summarise(fit, story) for fit in story.ordered if not fit.converged],
        "cuts": [
            {"snr_cut": cut}
            | statistics.hubble_figures(curves["hubble"], story.true_curves.get("hubble"))
            for cut, curves in story.curves.items()
        ],
        "fixed_Om0": summarise(story.fixed, story) if story.fixed else None,
    }
    for name in *_FIGURES, "parameters":
        for suffix in "pdf", "png", "csv", "tex":
            (folder / "figures" / f"{name}.{suffix}").unlink(missing_ok=True)
    images = {}
    with matplotlib.rc_context(STYLE):
        for name, draw in _FIGURES.items():
            if plot := draw(story):
                images[name] = save_figure(plot.figure, folder, name)
                _save_numbers(plot.numbers, folder, name)
    if story.results:
        write_bytes(
            folder / "figures/parameters.tex",
            parameter_table(story.results, story.compared).encode(),
        )
        rows = [
            {"fit": label(fit), "parameter": name} | numbers
            for fit, entry in zip(story.results, summary["fits"], strict=True)
            for name, numbers in entry["parameters"].items()
        ]
        _save_numbers(pd.DataFrame(rows), folder, "parameters")
    extras = {
        "story": story,
        "label": label,
        "known": KNOWN_PARAMETERS,
        "names": all_names,
        "images": images,
        "limits": judgement,
    }
    helpers = {
        "interval": statistics.interval,
        "rounded": rounded,
        "band": statistics.Band.of,
    }
    return save_page("report.html", summary, folder, **extras, **helpers)


def _save_numbers(table: pd.DataFrame, folder: Path, name: str) -> None:
    text = table.to_csv(index=False, float_format="%.6g")
    write_bytes(folder / "figures" / f"{name}.csv", text.encode())
