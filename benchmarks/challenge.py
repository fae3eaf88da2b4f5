"""Run a preset whole, and print each rule's time and memory and where the truth fell.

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
from pathlib import Path

import psutil

from sirenmdc.config import resources
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import PAPER_LIKE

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
    parser.add_argument("--paper-like", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    folder = options.folder
    challenge, key = folder / "challenge", folder / "custodian.key"
    if options.paper_like:
        settings = ["blind=false", f"fiducial.values={PAPER_LIKE}", "observing_time_yr=1.2"]
    else:
        settings = [f"custodian.public_key={folder / 'custodian.pub'}"]
        if not key.exists():
            subprocess.run([*COMMAND, "keygen", "--out", folder], check=True)
    overrides = [f"--set={setting}" for setting in settings + options.set]
    watch(["run", str(resources.preset(options.preset)), "--out", str(challenge), *overrides])

    began = time.time()
    unblind = ["unblind", challenge / "submission.zip", "--key", key, "--out", folder / "unblinded"]
    subprocess.run([*COMMAND, *unblind], check=True)
    print(f"unblind: {time.time() - began:.0f} s")
    summary = json.loads((folder / "unblinded" / "summary.json").read_text())
    print(f"{summary['source_count']} sources; failed fits: {summary['failed_fits']}")
    for fit in summary["fits"]:
        path = challenge / f"fits/snr{fit['snr_cut']:g}/{fit['method']}/posterior.h5"
        diagnostics = Posterior.read(path).diagnostics
        print(
            f"S/N > {fit['snr_cut']:g}: {fit['n_events']} events,",
            f"{fit['effective_samples']:.0f} effective samples,",
            f"efficiency {diagnostics['reweighting_efficiency']:.2f},",
            f"{diagnostics['likelihood_calls']} calls, best H(z) {fit['best_hubble']}",
        )
        for name, p in fit["parameters"].items():
            numbers = summary["truth"][name], p["median"], p["std"], p["truth_quantile"]
            print("  {:9}truth {:8.3f}  fit {:8.3f} +- {:6.3f}  at {:.4f}".format(name, *numbers))


if __name__ == "__main__":
    main()
