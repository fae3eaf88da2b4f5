"""Which of a challenge's files were made with other settings than the config's.

Snakemake tells that from its own records, and takes a file without one for up to date. A copied
folder may have none, and neither has a job that ended after Snakemake was killed.
"""

import json
from pathlib import Path
from typing import Any

from sirenmdc.blinding.challenge import Layout
from sirenmdc.config.schema import Config
from sirenmdc.io import hdf5


def stale_outputs(config: Config, root: Path) -> list[Path]:
    """From the root, as the rules name them."""
    layout = Layout(Path())
    campaign = {"total_generated": config.injections.count, "seed": config.seed}
    wanted: dict[Path, tuple[str, dict[str, Any]]] = {layout.injections: ("injections", campaign)}
    wanted |= {layout.events(cut): ("events", config.catalog()) for cut in config.snr_cuts}
    for fit in config.fits:
        settings = {"model": None} | config.of_fit(fit.method, fit.variant).plain()
        wanted[Path(fit.path)] = "posterior", settings
    return [
        path
        for path, (kind, settings) in wanted.items()
        if (root / path).exists() and _differs(root / path, kind, settings)
    ]


def _differs(path: Path, kind: str, settings: dict[str, Any]) -> bool:
    """A setting that is newer than the file is not held against it."""
    with hdf5.reading(path, kind) as file:
        stored = {"model": None, "total_generated": file.attrs.get("total_generated")}
        stored |= json.loads(file.attrs.get("settings", "{}"))
    return any(stored.get(name, value) != value for name, value in settings.items())
