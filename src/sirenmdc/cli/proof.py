"""Commands that test a configuration on open universes. They end with status 1 if it fails."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from sirenmdc.cli.challenge import Folder, Overrides, SnakemakeArguments, launch
from sirenmdc.config import resources

ConfigFile = Annotated[Path | None, Argument(metavar="[CONFIG]")]


def audit(
    out: Folder,
    config: ConfigFile = None,
    overrides: Overrides = None,
    snakemake: SnakemakeArguments = None,
) -> None:
    """Test whether a configuration's mock data bias the fit. The default is the paper preset."""
    launch("audit", config or resources.preset("paper"), out, overrides, snakemake)
    _announce(out)


def calibrate(
    out: Folder,
    config: ConfigFile = None,
    overrides: Overrides = None,
    snakemake: SnakemakeArguments = None,
) -> None:
    """Run many small open challenges for a P-P plot. The default is the calibration preset."""
    launch("calibrate", config or resources.preset("calibration"), out, overrides, snakemake)
    _announce(out)


def _announce(out: Path) -> None:
    if not (out / "summary.json").exists():  # A dry run.
        return
    summary = json.loads((out / "summary.json").read_bytes())
    for check in summary["checks"]:
        failed = ", ".join(row["name"] for row in check["rows"] if not row["passed"])
        print(f"{check['title']}: {'FAILED for ' + failed if failed else 'passed'}")
    print(out / "index.html")
    raise Exit(0 if summary["passed"] else 1)
