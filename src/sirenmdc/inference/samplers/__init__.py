"""The samplers. Each is a callable that runs on until its chains hold `size` effective draws."""

from collections.abc import Callable
from typing import NamedTuple

from sirenmdc.arrays import Array


class AstrayError(Exception):
    """A chain has gone where the density that it was given is wrong. A finer one may do."""


class Chains(NamedTuple):
    position: Array  # (chain, step, dimension), with equal weights
    diagnostics: dict[str, float]  # those that apply to this sampler


Sample = Callable[[int], Chains]
"""Called again with a larger size, it lengthens the same chains, or raises `FitError`."""
