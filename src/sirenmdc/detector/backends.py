"""The engines that `snr.backend` chooses between. Both define the S/N as the strain's norm."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.network import Network
from sirenmdc.detector.source import Sources

_MODULES = {"jax": "sirenmdc.detector.engine", "gwfast": "sirenmdc.detector.gwfast"}


class Engine(NamedTuple):
    """With `heard`, as in `downtime.py`, only the interferometers that are up count."""

    network: Network
    backend: ModuleType

    @classmethod
    def of(cls, backend: str, network: Network) -> Engine:
        return cls(network, import_module(_MODULES[backend]))

    def snr(self, sources: Sources, heard: Array | None = None) -> Array:
        if heard is None:
            return self.backend.snr(self.network, sources)
        return np.linalg.norm(self.backend.snr(self.network, sources, apart=True) * heard, axis=1)

    def fisher(self, sources: Sources, heard: Array | None = None) -> Array:
        """Return (n, 11, 11), in ln Mc_det, delta, ln dL, and the rest as in `Sources`."""
        if heard is None:
            return self.backend.fisher(self.network, sources)
        return np.einsum("ndij,nd->nij", self.fisher_of_each(sources), heard)

    def fisher_of_each(self, sources: Sources) -> Array:
        """Return each interferometer's own matrix, as (n, interferometer, 11, 11)."""
        return self.backend.fisher(self.network, sources, apart=True)
