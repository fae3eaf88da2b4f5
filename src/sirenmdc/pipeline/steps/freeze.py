"""Collect the fits, the entries and the timings in the submission."""

import sys
from collections.abc import Iterable
from pathlib import Path

from sirenmdc.blinding.challenge import Layout
from sirenmdc.blinding.submission import freeze


def make_submission(posteriors: Iterable[str], bench: Path | None, output: Path) -> None:
    """Paths count from the challenge's folder, and each is also the file's name in the archive."""
    fits = {str(name): Path(name) for name in posteriors}
    submission_id = freeze(Layout(Path()).public, fits, output, bench)
    print(f"Frozen as submission {submission_id}", file=sys.stderr)
