"""A folder of posterior samples, one file for each event, for a model whose samples are costly.

An event is sampled once, whichever job or cut asks for it first, and a kill loses only the events
that were under way.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sirenmdc import __version__, threads
from sirenmdc.io.catalogs import Draws, Samples
from sirenmdc.io.files import sha256, write_bytes
from sirenmdc.simulate.observations import Observations

FOLDER = "event-samples"
_EVENTS_A_THREAD = 4


def through_store(
    parent: Path, challenge_id: str, observations: Observations, rows: Sequence[int],
    options: Mapping[str, Any],
) -> Iterator[Samples]:  # fmt: skip
    """Yield the samples of some events, drawing and keeping those that the store lacks.

    `options` are the `samples`, `seed` and `sampler`, and each choice of them has its own folder.
    """
    key = sha256(json.dumps([challenge_id, dict(options), __version__], sort_keys=True).encode())
    folder, step = parent / FOLDER / key[:16], _EVENTS_A_THREAD * threads.count()
    for first in range(0, len(rows), step):
        found = {row: _read(folder / f"{row}.npz") for row in rows[first : first + step]}
        missing = [row for row, samples in found.items() if samples is None]
        drawn = observations.draw(missing, options["samples"], options["seed"], options["sampler"])
        for samples, row in zip(drawn, missing, strict=True):
            np.savez(buffer := BytesIO(), draws=np.array(samples.draws), **samples.others)
            write_bytes(folder / f"{row}.npz", buffer.getvalue())
            found[row] = samples
        yield from filter(None, found.values())


def _read(path: Path) -> Samples | None:
    """Return nothing for a file that is missing, or that fails its checksums."""
    with suppress(FileNotFoundError, BadZipFile, EOFError, ValueError, KeyError):
        arrays = dict(np.load(BytesIO(path.read_bytes())))
        return Samples(Draws(*arrays.pop("draws")), arrays)
    return None
