"""Which device does the heavy work, and in how much memory."""

import os
import resource
import sys

from sirenmdc import caches, threads
from sirenmdc.choices import Backend
from sirenmdc.errors import UserError


def share_machine(cores: int | None = None) -> None:
    """For a process of ours, before JAX's first work. By default it has all the cores.

    Our threads each run small programs. XLA's own would double their cost in handing parts around.
    """
    threads.limit(cores)
    os.environ.setdefault("PJRT_NPROC", str(max(1, threads.count() // 4)))
    # Or the first job would take most of a card that others share.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    caches.keep_programs()


def device() -> str:
    import jax

    first, count = jax.devices()[0], jax.device_count()
    name = first.platform if first.platform == "cpu" else f"{first.platform}, {first.device_kind}"
    return name + f" ({count} devices)" * (count > 1)


def peak_gb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def announce(stage: str, backend: str = Backend.JAX) -> None:
    used = device() if backend == Backend.JAX else "cpu, in GWFAST's environment"
    print(f"{stage}: device: {used}", file=sys.stderr, flush=True)


def require_gpu(stage: str) -> None:
    """JAX would fall back on the CPU, and hold the card that it cannot see for hours."""
    import jax

    try:
        jax.devices("gpu")
    except RuntimeError:
        raise UserError(
            f"the job {stage} asked for a GPU, and JAX finds none; install sirenmdc[cuda] "
            "and check the node's driver, or use a profile without GPUs"
        ) from None
