"""The user's cache folder, which holds only what is public and can be made again."""

import os
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

TABLES, PROGRAMS = "tables", "programs"
_MAX_BYTES, _MAX_AGE_S = 1_000_000_000, 90 * 86400


def folder(name: str) -> Path:
    return user_cache_path("sirenmdc") / name


def keep_programs() -> None:
    """Have JAX save each program that it compiles, however small, and reuse those of other jobs."""
    import jax

    place = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(folder(PROGRAMS))
    jax.config.update("jax_compilation_cache_dir", place)
    if _SAVE_AFTER_S.upper() not in os.environ:
        jax.config.update(_SAVE_AFTER_S, 0.0)
    # JAX compiles anew what it cannot read or write, which is all that a cache needs.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def keeps_programs() -> bool:
    """Whether `keep_programs` has been called, or the user has given JAX a cache."""
    return bool(sys.modules["jax"].config.jax_compilation_cache_dir)


def saves_programs() -> bool:
    """Whether programs may be written to the cache. `save_no_more_programs` ends that."""
    return getattr(sys.modules["jax"].config, _SAVE_AFTER_S) < float("inf")


_SAVE_AFTER_S = "jax_persistent_cache_min_compile_time_secs"
_SAVE_NOTHING = {_SAVE_AFTER_S: float("inf"), "jax_persistent_cache_enable_xla_caches": "none"}


def save_no_more_programs() -> None:
    """From now on JAX only reads its cache: a program can hold a secret as a constant or a shape.

    The environment carries this to a JAX that is loaded later, and to child processes.
    """
    for option, value in _SAVE_NOTHING.items():
        os.environ[option.upper()] = str(value)
        if jax := sys.modules.get("jax"):
            jax.config.update(option, value)


def prune() -> None:
    """Keep the newest gigabyte of the tables and of the programs, and nothing over 90 days old."""
    for name in TABLES, PROGRAMS:
        with suppress(OSError):  # It may be missing or read-only, or another run may be pruning it.
            files = {path: path.stat() for path in folder(name).iterdir() if path.is_file()}
            total = 0
            for path in sorted(files, key=lambda path: -files[path].st_mtime):
                total += files[path].st_size
                if total > _MAX_BYTES or time.time() - files[path].st_mtime > _MAX_AGE_S:
                    path.unlink()
