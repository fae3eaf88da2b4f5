"""Run a preset whole, and print each rule's time and memory, and how the fits compare.

python benchmarks/challenge.py DIR                 the paper preset, blinded
python benchmarks/challenge.py DIR --paper-like    open, at the paper-like point, for 1.2 years
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
import psutil

from sirenmdc.config import resources
from sirenmdc.config.fits import FIXED_OM0
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.report.judgement import agreement
from sirenmdc.report.story import label

COMMAND = [sys.executable, "-m", "sirenmdc"]


def watch(arguments: list[str]) -> None:
    """Snakemake runs each job as a copy of its script, whose name ends as the original's."""
    began, run = time.time(), psutil.Popen([*COMMAND, *arguments])
    seen, memory = defaultdict(dict), defaultdict(int)
    while run.poll() is None:
        with suppress(psutil.Error):
            for child in run.children(recursive=True):
                line = child.cmdline()
                if len(line) == 2 and line[1].endswith(".py"):
                    script = line[1].split(".")[-2]
                    seen[script].setdefault(child.pid, [time.time()] * 2)[1] = time.time()
                    memory[script] = max(memory[script], child.memory_info().rss)
        time.sleep(0.2)
    if run.returncode:
        sys.exit(run.returncode)
    print(f"{'script':18}{'starts':>8}{'ends':>8}{'peak GB':>9}  each job, s")
    for script, jobs in seen.items():
        starts, ends = zip(*jobs.values(), strict=True)
        each = " ".join(f"{end - start:.0f}" for start, end in jobs.values())
        span = f"{min(starts) - began:8.0f}{max(ends) - began:8.0f}"
        print(f"{script:18}{span}{memory[script] / 1e9:9.1f}  {each}")
    print(f"whole run: {time.time() - began:.0f} s")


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
