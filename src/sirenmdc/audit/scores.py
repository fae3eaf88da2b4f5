"""Scores: gradients of ln(rate) in the hyperparameters, and the shifts of a fit that they imply.

An event's score from its samples, reweighted to the population, has the mean of its score from
its true values if and only if its posterior is right, as far as a fit can tell. Scores are taken
point by point, so the step at m_high has none, and m_high is left out. So are the scales of the
smoothness priors, on which the rate does not depend.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array, float64, in_batches
from sirenmdc.detector.matrices import inverse
from sirenmdc.inference.likelihood.lensing import Lens
from sirenmdc.io.catalogs import Draws
from sirenmdc.models.parameters import PARAMETERS
from sirenmdc.models.population import Population, joint_density
from sirenmdc.models.registry import Model

REDSHIFT = 1.5
_BATCH = 2**12
_CELL = 0.02
"""Masses that evolve are evaluated this far apart in ln(1 + z), and interpolated between."""


class Audited(NamedTuple):
    """The true hyperparameters of an audit, and the model that they belong to."""

    point: Mapping[str, float]
    model: Model
    lensing_scale: float = 0.0  # that the fit allows for

    @property
    def population(self) -> Population:
        return Population.at(self.point, self.model)

    @property
    def row(self) -> Array:
        return np.array([self.point[name] for name in self.model.names], float)

    @property
    def scored(self) -> list[str]:
        """The names of the parameters that have scores."""
        return [self.model.names[column] for column in _scored_columns(self.model)]

    @property
    def shifted(self) -> list[str]:
        """The names of the quantities whose shifts are reported."""
        return [*self.scored, f"H({REDSHIFT:g})"]

    def at_true_distances(self, draws: Draws) -> Draws:
        """Return samples or injections as a fit sums them: with their lensing undone, if any."""
        if not self.lensing_scale:
            return draws
        return Lens(self.population.cosmology, self.lensing_scale).undo_draws(draws)

    def rate(self, coordinates: Array) -> Array:
        """The rate at rows of detector-frame masses and distance."""
        if len(coordinates) == 0 or not self.population.mass.evolves():
            return self.population.rate(*coordinates.T)
        return self._cell_by_cell(_rate_in_cell, coordinates)

    def scores(self, coordinates: Array) -> Array:
        """(n, `scored`) at rows of detector-frame masses and distance. Zero where the rate is."""
        if len(coordinates) == 0:
            return np.empty((0, len(self.scored)))
        return np.nan_to_num(self._cell_by_cell(_scores, coordinates), posinf=0, neginf=0)

    @float64
    def shift_matrix(self, information: Array) -> Array:
        """Turns a sum of scores into the shifts of `shifted`, each in units of its own error."""

        def hubble(row: Array) -> Array:
            return Population.of(row, self.model).cosmology.expansion.hubble(REDSHIFT)

        columns = _scored_columns(self.model)
        gradients = np.vstack([np.eye(len(columns)), jax.grad(hubble)(self.row)[columns]])
        response = gradients @ inverse(information + self._precision()[np.ix_(columns, columns)])
        return response / np.sqrt(np.sum(response * gradients, axis=1, keepdims=True))

    def _precision(self) -> Array:
        """What the default priors add to the information, beyond the standard parameters.

        The data alone may leave the others undetermined, such as a knot where there are no events.
        """
        widths = [
            np.inf if name in PARAMETERS else np.ptp(one.span)
            for name, one in self.model.parameters.items()
        ]
        precision = np.diag(12 / np.square(widths))
        for one in self.model.smoothness():
            variance = np.exp(2 * self.row[one.scale_column])
            precision[np.ix_(one.columns, one.columns)] = one.precision / variance
        return precision

    @float64
    def _cell_by_cell(self, function: Callable[..., Array], coordinates: Array) -> Array:
        """Apply a function to the sources of each cell in redshift, which share a normalisation."""
        coordinates, cells = coordinates.astype(float), np.zeros(len(coordinates))
        if self.population.mass.evolves():
            cells = np.log1p(self.population.cosmology.redshift(coordinates[:, 2])) // _CELL
        members = {cell: np.flatnonzero(cells == cell) for cell in np.unique(cells)}
        parts = [
            in_batches(partial(function, self.model, self.row, cell), coordinates[rows], _BATCH)
            for cell, rows in members.items()
        ]
        return np.concatenate(parts)[np.argsort(np.concatenate(list(members.values())))]


def _scored_columns(model: Model) -> Array:
    left_out = {"m_high", *(one.scale_name for one in model.vectors.values() if one.log_scale)}
    return np.flatnonzero([name not in left_out for name in model.names])


@partial(jax.jit, static_argnums=0)
def _rate_in_cell(model: Model, row: Array, cell: float, coordinates: Array) -> Array:
    population, (mass_1, mass_2, distance) = Population.of(row, model), coordinates.T
    if not population.mass.evolves():
        return population.rate(mass_1, mass_2, distance)
    z = population.cosmology.redshift(distance)
    at_redshift = partial(joint_density, population.mass, mass_1 / (1 + z), mass_2 / (1 + z))
    before, after = jax.vmap(at_redshift)(jnp.expm1(_CELL * (cell + np.arange(2))))
    masses = before + (jnp.log1p(z) / _CELL - cell) * (after - before)
    return masses * population.distance_factor(z, distance) * (mass_2 <= mass_1)


@partial(jax.jit, static_argnums=0)
def _scores(model: Model, row: Array, cell: float, coordinates: Array) -> Array:
    columns = _scored_columns(model)

    def log_rate(values: Array) -> Array:
        return jnp.log(_rate_in_cell(model, row.at[columns].set(values), cell, coordinates))

    return jax.jacfwd(log_rate)(row[columns])
