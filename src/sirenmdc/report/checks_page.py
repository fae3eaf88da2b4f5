"""The page of an audit or a calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sirenmdc.arrays import Array
from sirenmdc.io.checks import Check
from sirenmdc.report.figures.ranks import rank_plot
from sirenmdc.report.output import save_figure, save_page


def write_checks(
    title: str,
    config_digest: str,
    facts: Mapping[str, Any],
    checks: Sequence[Check],
    ranks: Mapping[str, Array],
    folder: Path,
) -> None:
    summary = {
        "passed": all(check.passed for check in checks),
        "config": config_digest,
        "facts": facts,
        "checks": [asdict(check) | {"passed": check.passed} for check in checks],
    }
    image = save_figure(rank_plot(ranks), folder, "pp")
    save_page("checks.html", summary, folder, title=title, image=image)
