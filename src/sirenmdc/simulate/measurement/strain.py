"""The strain measurement: noisy data in each interferometer, and samples from their likelihood."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from sirenmdc.arrays import Array
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.source import Sources
from sirenmdc.io.catalogs import COORDINATES, Draws, Samples
from sirenmdc.randomness import generator
from sirenmdc.simulate.event_prior import log_prior
from sirenmdc.simulate.measurement.interface import Detections, Sampling
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.strain.basis import MODE, Basis
from sirenmdc.simulate.strain.reduction import Reduced, reduce_source, strain_norm
from sirenmdc.simulate.strain.reference import Reference
from sirenmdc.simulate.strain.sites import Sites
from sirenmdc.threads import spread

if TYPE_CHECKING:
    from sirenmdc.simulate.strain.posterior import Posterior


class Strains(NamedTuple):
    """The events' reduced data, one row for each, and then the network's `Sites`."""

    snr: Array  # observed
    reference: Array  # (event, 4): the first fields of `Reference`
    arrival: Array  # (event, interferometer); NaN for one that was down
    reduced: Array  # (event, interferometer, node)
    tensor: Array
    position: Array
    weights: Array

    @staticmethod
    def true_snr(sources: Sources, snr: Array, heard: Array | None, engine: Engine) -> Array:
        """Return the norm of the strain, in which each mode turns with the orbit's phase.

        The engines take the phase as an overall factor, which moves the S/N by a percent or so.
        """
        sites, up = Sites.of(engine.network), _up(heard, len(snr), engine)
        with threadpool_limits(1, "blas"):
            norms = spread(
                lambda i: strain_norm(sources.take([i]), sites.take(up[i])), range(len(snr))
            )
        return np.array(norms)

    @classmethod
    def of(cls, detections: Detections, engine: Engine, response: Response) -> Strains:
        sites, up = Sites.of(engine.network), _up(detections.heard, len(detections.snr), engine)
        reference, arrival = np.empty((len(up), 4)), np.full(up.shape, np.nan)
        reduced = np.zeros((*up.shape, len(MODE)), np.complex64)

        def measure(row: int) -> None:
            rng = generator(detections.unit[row].tobytes(), "strain")
            basis, data = reduce_source(detections.sources.take([row]), sites.take(up[row]), rng)
            *reference[row], arrival[row, up[row]] = basis.reference
            reduced[row, up[row]] = data

        with threadpool_limits(1, "blas"):
            spread(measure, range(len(up)))
        return cls(detections.snr, reference, arrival, reduced, *sites)

    def draw(self, rows: Sequence[int], sampling: Sampling) -> list[Samples]:
        from sirenmdc.simulate.strain.sampler import sample

        def one(row: int) -> Samples:
            sources = sample(self.posterior(row), sampling.size, sampling.generator(row)).samples
            draws = Draws(*sources.coordinates, log_prior(*sources.coordinates, self.snr[row]))
            return Samples(
                draws, {k: v for k, v in sources._asdict().items() if k not in COORDINATES}
            )

        with threadpool_limits(1, "blas"):
            return spread(one, rows)

    @property
    def uses_jax(self) -> bool:
        return True

    @property
    def is_slow(self) -> bool:
        return True

    def posterior(self, row: int) -> Posterior:
        """Return an event's posterior, with the kernel that suits JAX's device."""
        # Here, so that the other models do not wait for numba to load.
        from sirenmdc.simulate.strain.kernel import CpuKernel
        from sirenmdc.simulate.strain.kernel_jax import JaxKernel
        from sirenmdc.simulate.strain.posterior import Posterior

        up = np.isfinite(self.arrival[row])
        reference = Reference._make([*self.reference[row], self.arrival[row, up]])
        basis = Basis.of(reference, Sites(self.tensor, self.position, self.weights).take(up))
        kernel = CpuKernel if jax.default_backend() == "cpu" else JaxKernel
        return Posterior(Reduced(basis, self.reduced[row, up]), self.snr[row], kernel)


def _up(heard: Array | None, count: int, engine: Engine) -> Array:
    return np.ones((count, len(engine.network)), bool) if heard is None else heard
