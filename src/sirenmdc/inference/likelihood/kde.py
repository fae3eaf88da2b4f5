"""The kernel-density estimator: Eq. 8 to 10 of the study, with the guard of Eq. 15."""

from collections.abc import Callable

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.kde_jax import JaxKde
from sirenmdc.inference.kernels.kde_numba import NumbaKde
from sirenmdc.inference.likelihood.mc import MonteCarlo, side_by_side
from sirenmdc.inference.likelihood.tables import Tables, build_redshift_tables


class KernelDensity(MonteCarlo):
    """An event's samples are weighted by the mass model over their prior, binned in z, smoothed
    with an Epanechnikov kernel, and integrated against the rate in z. N_exp is that of `mc`.
    """

    min_samples_per_event = 2

    def _integrals(self, points: Array, tables: Tables) -> tuple[Array, Array, Array]:
        extra = build_redshift_tables(points, self.grid)
        kernel: Callable[..., NumbaKde | JaxKde] = NumbaKde if self.kernel == "numba" else JaxKde
        blocks = self.events.each(kernel)
        integral, total, square = side_by_side([densities(tables, extra) for densities in blocks])
        return integral * tables.unit[:, None], total, square
