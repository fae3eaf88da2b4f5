"""One self-contained HTML page, with its figures and numbers beside it."""

from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd

from sirenmdc.io.files import write_bytes
from sirenmdc.models.parameters import ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS
from sirenmdc.report import judgement, statistics
from sirenmdc.report.design import Design, hardly_blind, what_was_run
from sirenmdc.report.doubts import doubts
from sirenmdc.report.figures import (
    STYLE,
    bands,
    catalogue,
    corners,
    cuts,
    entries,
    hubble,
    maps,
    predictive,
    timing,
)
from sirenmdc.report.flexible import evidence_rows, prior_rows
from sirenmdc.report.latex import parameter_table
from sirenmdc.report.output import save_figure, save_page
from sirenmdc.report.ranking import ranking
from sirenmdc.report.results import results_text
from sirenmdc.report.rounding import rounded
from sirenmdc.report.statistics import summarise
from sirenmdc.report.story import Story, all_names, label, scalars

_FIGURES = {
    "catalogue": catalogue.catalogue_plot,
    "timing": timing.timing_plot,
    "corner": corners.corner_plot,
    "entries": entries.entries_plot,
    "cuts": cuts.cuts_plot,
    "hubble": hubble.hubble_plot,
    "bands": bands.bands_plot,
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


def write_report(
    story: Story, provenance: Provenance, folder: Path, design: Design | None = None
) -> Path:
    """Write index.html, summary.json and figures/."""
    truth, design = story.truth, design or Design()
    summary: dict[str, Any] = provenance._asdict() | {
        "run": what_was_run(design, story),
        "draw_bounds": design.draw_bounds,
        "draw_deviations": design.draw_deviations,
        "hardly_blind": hardly_blind(design, story) if truth and not provenance.is_open else None,
        "truth": truth,
        "verdict": judgement.judge(story),
        "ranking": ranking(story),
        "hubble_from_prior": prior_rows(story),
        "evidence": evidence_rows(story),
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
        "scalars": scalars,
        "images": images,
        "limits": judgement,
        "shared_doubts": _shared_doubts(story),
        "results_text": results_text,
        "ordered": ordered,
        "most": entries,
    }
    helpers = {
        "interval": statistics.interval,
        "rounded": rounded,
        "band": statistics.Band.of,
    }
    return save_page("report.html", summary, folder, **extras, **helpers)


def _shared_doubts(story: Story) -> dict[str, list[str]]:
    """Return each doubt's message, with the fits that it is of."""
    found: dict[str, list[str]] = {}
    for fit in story.ordered:
        for doubt in doubts(fit) if fit.converged else []:
            found.setdefault(doubt.message, []).append(label(fit))
    return found


def _save_numbers(table: pd.DataFrame, folder: Path, name: str) -> None:
    # pandas's own `float_format` is several times as slow.
    digits = {
        key: ["" if isnan(x) else f"{x:.6g}" for x in column.tolist()]
        for key, column in table.select_dtypes("floating").items()
    }
    text = (table.astype(object).assign(**digits)).to_csv(index=False)
    write_bytes(folder / "figures" / f"{name}.csv", text.encode())
