"""Commands that test a configuration on open universes. They end with status 1 if it fails."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from sirenmdc.cli.challenge import Folder, Overrides, Profile, SnakemakeArguments, launch
from sirenmdc.config import resources

ConfigFile = Annotated[Path | None, Argument(metavar="[CONFIG]")]


def audit(
    out: Folder,
    config: ConfigFile = None,
    overrides: Overrides = None,
    profile: Profile = "local",
    snakemake: SnakemakeArguments = None,
) -> None:
    """Test whether a configuration's mock data bias the fit. The default is the paper preset."""
    _test("audit", "paper", config, out, overrides, snakemake, profile)


def calibrate(
    out: Folder,
    config: ConfigFile = None,
    overrides: Overrides = None,
    profile: Profile = "local",
    snakemake: SnakemakeArguments = None,
) -> None:
    """Run many small open challenges for a P-P plot. The default is the calibration preset."""
    _test("calibrate", "calibration", config, out, overrides, snakemake, profile)


def _test(
    workflow: str,
    preset: str,
    config: Path | None,
    out: Path,
    overrides: Overrides,
    snakemake: SnakemakeArguments,
    profile: str,
) -> None:
    if config and str(config).startswith("-"):  # No config: this is the first word after `--`.
        config, snakemake = None, [str(config), *(snakemake or [])]
    settings = launch(
        workflow, config or resources.preset(preset), out, overrides, snakemake, profile
    )
    path = out / "summary.json"
    summary = json.loads(path.read_bytes()) if path.exists() else {}
    if summary.get("config") != settings.digest():  # A dry or partial run has no verdict.
        return
    for check in summary["checks"]:
        failed = ", ".join(row["name"] for row in check["rows"] if not row["passed"])
        print(f"{check['title']}: {'FAILED for ' + failed if failed else 'passed'}")
    print(out / "index.html")
    raise Exit(0 if summary["passed"] else 1)
