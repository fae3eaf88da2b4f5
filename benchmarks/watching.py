"""Run a workflow of sirenmdc, and read its records: its config, and its jobs' times and memory."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sirenmdc.config.schema import Config

COMMAND = [sys.executable, "-m", "sirenmdc"]


def read_config(folder: Path) -> Config:
    """Return the config that the workflow in this folder last ran with."""
    return Config.model_validate_json((folder / ".snakemake/config.json").read_bytes())


def watch(arguments: Sequence[Any], **streams: Any) -> None:
    """The jobs' times are those in Snakemake's own records."""
    began, run = time.time(), psutil.Popen([*COMMAND, *map(str, arguments)], **streams)
    memory = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            memory = max(
                memory, 0, *(one.memory_info().rss for one in run.children(recursive=True))
            )
        time.sleep(0.2)

    folder, spans = Path(arguments[arguments.index("--out") + 1]), defaultdict(set)
    for path in filter(Path.is_file, (folder / ".snakemake" / "metadata").rglob("*")):
        record = json.loads(path.read_text())
        if (record.get("starttime") or 0) >= began:
            spans[record["rule"]].add((record["starttime"] - began, record["endtime"] - began))
    print(f"{'rule':18}{'starts':>8}{'ends':>8}  each job, s")
    for rule, jobs in sorted(spans.items(), key=lambda item: min(item[1])):
        starts, ends = zip(*jobs, strict=True)
        each = " ".join(f"{end - start:.0f}" for start, end in sorted(jobs))
        print(f"{rule:18}{min(starts):8.0f}{max(ends):8.0f}  {each}")
    print(f"the largest job: {memory / 1e9:.1f} GB")
    print(f"whole run: {time.time() - began:.0f} s", flush=True)
    if run.returncode:
        sys.exit(run.returncode)
