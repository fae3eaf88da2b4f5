"""Run the audits and the calibrations of docs/validation.md, and print their figures.

python benchmarks/validation.py DIR [PART]...

By default it runs every part but the two that take hours together. One that is finished is only
printed, and one that was stopped goes on from where it was.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from joint_scores import show_joint_tests
from watching import COMMAND

from sirenmdc.config import resources


def audit(cut: int, universes: int, *settings: str) -> list[str]:
    common = f"snr_floor={cut}", f"snr_cuts=[{cut}]", f"audit.populations={universes}"
    common += "pe.samples=500", "injections.count=1e7", "audit.gwfast=false"
    return ["audit", *(f"--set={setting}" for setting in common + settings)]


def short_audit(cut: int, *settings: str) -> list[str]:
    """Return the arguments for two universes of some thousands of events."""
    years = {60: 0.4, 20: 0.1}[cut]
    return audit(cut, 2, f"observing_time_yr={years}", "injections.count=5e6", *settings)


PARTS = {
    "audit-60": audit(60, 12, "seed=61", "audit.gwfast=true"),
    "audit-20": audit(20, 10, "seed=62", "injections.count=4e7"),
    "audit-12": audit(12, 25, "seed=63", "injections.count=2e7"),
    "recipe": short_audit(60, "pe.model=fisher_at_truth", "pe.samples=300"),
    "downtime-60": short_audit(60, "duty_cycle=0.6"),
    "downtime-20": short_audit(20, "duty_cycle=0.6"),
    "lensing-60": short_audit(60, "lensing=true"),
    "lensing-20": short_audit(20, "lensing=true"),
    "calibration": ["calibrate", "--set=seed=5"],
    "calibration-spline": ["calibrate", str(resources.preset("calibration-spline"))],
}
CHEAP = [part for part in PARTS if part not in ("audit-20", "audit-12")]
MEANT_TO_FAIL = {"recipe"}
"""The study's recipe is biased, and its audit must say so."""


def show(summary: dict) -> None:
    print(", ".join(f"{name}: {value}" for name, value in summary["facts"].items()))
    for check in summary["checks"]:
        print(f"{check['title']}: {'passed' if check['passed'] else 'FAILED'}")
        for row in check["rows"]:
            noise = "" if row["noise"] is None else f" ± {row['noise']:.2f}"
            print(f"  {row['name']:28}{row['value']:10.3g}{noise}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    surprises = []
    for part in options.parts or CHEAP:
        folder, began = options.folder / part, time.monotonic()
        with (options.folder / f"{part}.log").open("a") as log:
            done = subprocess.run([*COMMAND, *PARTS[part], "--out", folder], stdout=log, stderr=log)
        print(f"\n{part}: status {done.returncode} after {time.monotonic() - began:.0f} s")
        if (summary := folder / "summary.json").exists():
            show(json.loads(summary.read_text()))
            if PARTS[part][0] == "audit":
                show_joint_tests(folder)
        # A run that breaks down can end with the status of a failed check, but leaves no summary.
        expected = 1 if part in MEANT_TO_FAIL else 0
        surprises.append(done.returncode != expected or not summary.exists())
    sys.exit(any(surprises))


if __name__ == "__main__":
    main()
