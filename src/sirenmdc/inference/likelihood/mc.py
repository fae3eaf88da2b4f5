"""The Monte Carlo estimator, which is icarogw's (Mastrogiovanni et al. 2024)."""

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels import Kernel, Sums
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.tables import Tables


class MonteCarlo(Estimator):
    """Eq. 6 of the study: I_i is the mean of rate / prior over the event's posterior samples."""

    min_samples_per_event = 20  # Eq. 14

    def integrate(
        self, events: Kernel, tables: Tables, count: int, floor: Array, differentiate: bool
    ) -> Sums:
        return events.events(tables, count, floor, differentiate=differentiate)
