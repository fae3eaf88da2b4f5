"""The kernel-density estimator, which is CHIMERA's "single-1d" (Tagliazucchi et al. 2025)."""

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels import Kernel, Smoothing, Sums
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.tables import Tables

_NODE = (3 / 7) ** 0.5
SMOOTHING = Smoothing(n_bins=200, nodes=(-_NODE, 0.0, _NODE), weights=(7 / 30, 16 / 30, 7 / 30))
"""The rule is Gauss's under the Epanechnikov kernel, 3/4 (1 - u^2): exact to the fifth degree."""


class KernelDensity(Estimator):
    """Eq. 8 to 10 of the study.

    An event's samples are weighted by the mass model over their prior, and binned in redshift.
    The bins are smoothed with an Epanechnikov kernel, whose half-width is Scott's factor times the
    samples' weighted deviation. I_i is the integral of that density against the rate in redshift.
    """

    min_samples_per_event = 2  # Eq. 15
    reads_redshift_tables = True

    def integrate(
        self, events: Kernel, tables: Tables, count: int, floor: Array, differentiate: bool
    ) -> Sums:
        return events.smoothed_events(tables, count, SMOOTHING, differentiate=differentiate)

    def without_smoothing(self) -> Estimator:
        return self._sharing(MonteCarlo)
