"""The engines that `snr.backend` chooses between. Both define the S/N as the strain's norm."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.detector.network import Network
from sirenmdc.detector.source import Sources

_MODULES = {"jax": "sirenmdc.detector.engine", "gwfast": "sirenmdc.detector.gwfast"}


class Engine(NamedTuple):
    network: Network
    snr: Callable[[Sources], Array]
    fisher: Callable[[Sources], Array]  # in ln Mc_det, delta, ln dL, and the rest as in `Sources`

    @classmethod
    def of(cls, backend: str, network: Network) -> "Engine":
        module = import_module(_MODULES[backend])
        return cls(network, partial(module.snr, network), partial(module.fisher, network))
