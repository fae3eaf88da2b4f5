"""The threads that this process's compiled work is spread over.

They are Python's own, since numba's hang a user's forked workers, or abort under other threads.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

_limit: int | None = None


def limit(threads: int | None) -> None:
    global _limit
    _limit = threads


def count() -> int:
    return min(_limit or _cores(), _cores())


def spread[T](function: Callable[..., T], *columns: Iterable) -> list[T]:
    """Like `map`. The function must not itself spread any work."""
    return list((_pool(os.getpid(), count()).map if count() > 1 else map)(function, *columns))


def over_range(function: Callable[[int, int], None], size: int) -> None:
    """Give each thread the start and the stop of its share of `range(size)`."""
    parts = min(count(), size)
    edges = (size * index // parts for index in range(parts + 1))
    spread(lambda ends: function(*ends), pairwise(edges))


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process, since a fork leaves the threads behind."""
    return ThreadPoolExecutor(threads)
