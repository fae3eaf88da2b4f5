"""What every script of the workflow starts with."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sirenmdc.choices import Backend
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError, one_line_errors
from sirenmdc.pipeline.runtime import devices

LAST_ERROR = Path(".snakemake/last-error.txt")
"""Lets `sirenmdc run` end on a job's own message, and not on Snakemake's account of it."""


def _asks_for_gpu(resources: Any) -> bool:
    named = resources.get("gpu") or resources.get("gpu_model")
    return bool(named) or "gpu" in str(resources.get("gres") or "")


def use_device(snakemake: Any, backend: str = Backend.JAX) -> None:
    """Set JAX up for this job's cores, and say which device it has."""
    devices.share_machine(snakemake.threads)
    devices.announce(_name(snakemake), backend)


def _name(snakemake: Any) -> str:
    return " ".join([snakemake.rule, *filter(None, snakemake.wildcards)])


@contextmanager
def job(snakemake: Any, *, heavy: bool = False) -> Iterator[Config]:
    """Give a script its config, and end it with one line on a user's mistake.

    A heavy job uses JAX's device, and says which.
    """
    if heavy or "jax" in sys.modules or _asks_for_gpu(snakemake.resources):
        devices.share_machine(snakemake.threads)
    with one_line_errors():
        try:
            if _asks_for_gpu(snakemake.resources):
                devices.require_gpu(_name(snakemake))
            config = Config.model_validate(snakemake.config)
            if heavy:
                use_device(snakemake, config.snr.backend if snakemake.rule == "snr" else "jax")
            yield config
        except UserError as error:
            LAST_ERROR.write_text(str(error))
            raise
