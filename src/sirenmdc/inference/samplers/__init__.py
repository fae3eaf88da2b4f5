"""The samplers. Each is a callable that runs on until its chains hold `size` effective draws."""

from collections.abc import Callable
from typing import NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.inference.diagnostics.record import Diagnostics


class Chains(NamedTuple):
    position: Array  # (chain, step, dimension), with equal weights
    diagnostics: Diagnostics  # those that apply to this sampler


Sample = Callable[[int], Chains]
"""Called again with a larger size, it lengthens the same chains, or raises `FitError`."""
