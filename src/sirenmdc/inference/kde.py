"""The kernel-density estimator: Eq. 8 to 10 of the study, with the guard of Eq. 15."""

from functools import cached_property

from sirenmdc.arrays import Array
from sirenmdc.inference.kde_jax import JaxKde
from sirenmdc.inference.kde_numba import NumbaKde
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.tables import Tables, build_redshift_tables


class KernelDensity(MonteCarlo):
    """An event's samples are weighted by the mass model over their prior, binned in z, smoothed
    with an Epanechnikov kernel, and integrated against the rate in z. N_exp is that of `mc`.
    """

    min_samples_per_event = 2

    @cached_property
    def _densities(self) -> NumbaKde | JaxKde:
        return (NumbaKde if self.kernel == "numba" else JaxKde)(self.events)

    def _integrals(self, points: Array, tables: Tables) -> tuple[Array, Array, Array]:
        integral, total, square = self._densities(tables, build_redshift_tables(points, self.grid))
        return integral * tables.unit[:, None], total, square
