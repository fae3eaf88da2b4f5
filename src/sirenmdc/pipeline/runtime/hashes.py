"""Files' hashes, without reading a catalogue of many gigabytes at every start."""

import time
from contextlib import suppress
from pathlib import Path

from sirenmdc.io.files import sha256, write_bytes

_NOTES = Path(".snakemake/hashes")
LARGE_BYTES = 100_000_000
SETTLED_S = 3.0
"""Longer than a tick of any file system's clock, within which a second write would not show."""


def content_hash(path: Path) -> str:
    """Return a file's SHA-256. That of a large file is noted, for as long as it is left alone.

    As in git's index, a note is for one inode at one time of last change. The system sets that time
    at every write, rename or `touch`, and no program can set it back. Without its note a file is
    only read again.
    """
    status = path.stat()
    if status.st_size < LARGE_BYTES or time.time() - status.st_ctime < SETTLED_S:
        return sha256(path)
    state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    note = _NOTES / "-".join(map(str, state))
    with suppress(OSError, ValueError):
        if len(digest := bytes.fromhex(note.read_text())) == 32:
            return digest.hex()
    write_bytes(note, (found := sha256(path)).encode())
    return found
