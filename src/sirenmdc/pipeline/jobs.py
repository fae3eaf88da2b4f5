"""What every script of the workflow starts with."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError, one_line_errors

LAST_ERROR = Path(".snakemake/last-error.txt")
"""Lets `sirenmdc run` end on a job's own message, and not on Snakemake's account of it."""


@contextmanager
def job(snakemake: Any) -> Iterator[Config]:
    if numba := sys.modules.get("numba"):
        numba.set_num_threads(min(snakemake.threads, numba.get_num_threads()))
    with one_line_errors():
        try:
            yield Config.model_validate(snakemake.config)
        except UserError as error:
            LAST_ERROR.write_text(str(error))
            raise
