"""Run a command of sirenmdc, and note when each of its jobs ran and in how much memory."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

COMMAND = [sys.executable, "-m", "sirenmdc"]


def watch(arguments: Sequence[Any], **streams: Any) -> None:
    """Snakemake runs each job as a copy of its script, whose name ends as the original's."""
    began, run = time.time(), psutil.Popen([*COMMAND, *map(str, arguments)], **streams)
    seen, memory = defaultdict(dict), defaultdict(int)
    while run.poll() is None:
        for child in run.children(recursive=True):
            with suppress(psutil.Error):
                line = child.cmdline()
                if len(line) == 2 and line[1].endswith(".py"):
                    script = line[1].split(".")[-2]
                    seen[script].setdefault(child.pid, [time.time()] * 2)[1] = time.time()
                    memory[script] = max(memory[script], child.memory_info().rss)
        time.sleep(0.2)
    print(f"{'script':18}{'starts':>8}{'ends':>8}{'peak GB':>9}  each job, s")
    for script, jobs in seen.items():
        starts, ends = zip(*jobs.values(), strict=True)
        each = " ".join(f"{end - start:.0f}" for start, end in jobs.values())
        span = f"{min(starts) - began:8.0f}{max(ends) - began:8.0f}"
        print(f"{script:18}{span}{memory[script] / 1e9:9.1f}  {each}")
    print(f"whole run: {time.time() - began:.0f} s", flush=True)
    if run.returncode:
        sys.exit(run.returncode)
