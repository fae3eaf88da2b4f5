"""Run a preset whole, and print each rule's time and memory, and how the fits compare.

python benchmarks/challenge.py DIR                 the paper preset, blinded
python benchmarks/challenge.py DIR --paper-like    open, at the paper-like point, for 1.2 years
"""

import argparse
import json
import subprocess
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from watching import COMMAND, watch

from sirenmdc.config import resources
from sirenmdc.config.fits import FIXED_OM0
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.report.judgement import agreement
from sirenmdc.report.story import label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--config", type=Path, help="in place of a preset")
    parser.add_argument("--paper-like", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    folder = options.folder
    challenge, key = folder / "challenge", folder / "custodian.key"
    if options.paper_like:
        settings = ["blind=false", f"fiducial.values={PAPER_LIKE}"]
        settings += [] if options.config else ["observing_time_yr=1.2"]
    else:
        settings = [f"custodian.public_key={folder / 'custodian.pub'}"]
        if not key.exists():
            subprocess.run([*COMMAND, "keygen", "--out", folder], check=True)
    overrides = [f"--set={setting}" for setting in settings + options.set]
    config = options.config or resources.preset(options.preset)
    watch(["run", str(config), "--out", str(challenge), *overrides])

    began = time.time()
    unblind = ["unblind", challenge / "submission.zip", "--key", key, "--out", folder / "unblinded"]
    subprocess.run([*COMMAND, *unblind], check=True)
    print(f"unblind: {time.time() - began:.0f} s")
    summary = json.loads((folder / "unblinded" / "summary.json").read_text())
    print(f"{summary['source_count']} sources; failed fits: {summary['failed_fits']}")
    print(json.dumps(summary["cuts"]), summary["verdict"]["truth"], sep="\n")
    compare([Posterior.read(path) for path in sorted(challenge.glob("fits/*/*/posterior.h5"))])


def compare(fits: list[Posterior]) -> None:
    """Each fit's cost, and its largest differences from the others at its cut."""
    fits = [fit for fit in fits if fit.converged]
    for fit in fits:
        numbers = {k: v for k, v in fit.diagnostics.items() if np.ndim(v) == 0}
        numbers["effective_samples"] = fit.diagnostics["effective_samples"].min()
        print(f"{label(fit)}: {fit.attributes['n_events']} events,", end=" ")
        print(
            f"{fit.attributes['wall_time_s']:.0f} s; {fit.attributes['peak_gb']:.1f} GB;",
            *(f"{k} {v:.4g};" for k, v in numbers.items()),
        )
    for first, second in combinations([fit for fit in fits if fit.variant != FIXED_OM0], 2):
        if first.snr_cut == second.snr_cut:
            print(agreement(first, second))


if __name__ == "__main__":
    main()
