"""The weight that a fitted population gives to each sample, for checks that look at a few."""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.models.population import Population

_SLICES_PER_LOG = 16
"""Masses that evolve are taken at redshifts 1/16 apart in ln(1 + z)."""
_SUMMED_AT_ONCE = 2**16
"""About so many nodes' running sum stays in the cache."""


def population_weights(nodes: Nodes, population: Population) -> Array:
    """Return each node's term in its event's sum: the population's rate over the node's prior."""
    log_distances = np.linspace(nodes.log_distance.min(), nodes.log_distance.max() + 1e-3, 512)
    redshifts = population.cosmology.redshift(np.exp(log_distances))
    along = population.distance_factor(redshifts, np.exp(log_distances))
    position = (nodes.log_distance - log_distances[0]) / np.diff(log_distances[:2])
    knot = np.clip(np.rint(position).astype(int), 0, len(redshifts) - 1)
    weights, stretch = nodes.weight * along[knot], 1 + redshifts[knot]
    slices = np.rint(_SLICES_PER_LOG * np.log(stretch) * population.mass.evolves()).astype(int)
    for index in np.flatnonzero(np.bincount(slices)):
        rows, mass = slices == index, population.mass.at(np.expm1(index / _SLICES_PER_LOG))
        weights[rows] *= mass.primary_factor(np.exp(nodes.log_mass_1[rows]) / stretch[rows])
        weights[rows] *= mass.secondary_factor(np.exp(nodes.log_mass_2[rows]) / stretch[rows])
    return np.nan_to_num(weights, posinf=0)


def shares(nodes: Nodes, population: Population) -> Array:
    """Return each node's share of its event's sum. They are zero for an event with no weight."""
    weights = population_weights(nodes, population)
    totals = np.add.reduceat(weights, nodes.offsets[:-1])
    return weights / np.repeat(np.where(totals > 0, totals, 1), np.diff(nodes.offsets))


def resampled_rows(nodes: Nodes, share: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the rows of `count` draws from each group, in proportion to the nodes' shares.

    One draw comes from each of `count` equal parts of the group's total. They are (group, draw).
    """
    picked = np.empty((nodes.n_groups, count), int)
    levels = (np.arange(count) + rng.random(picked.shape)) / count
    n_parts = min(nodes.n_groups, 1 + nodes.size // _SUMMED_AT_ONCE)
    for groups in np.array_split(np.arange(nodes.n_groups), n_parts):
        start, end = nodes.offsets[[groups[0], groups[-1] + 1]]
        first, stop = nodes.offsets[groups, None] - start, nodes.offsets[groups + 1, None] - start
        total = np.append(0.0, share[start:end])
        np.cumsum(total, out=total)
        wanted = total[first] + (total[stop] - total[first]) * levels[groups]
        picked[groups] = start + np.clip(np.searchsorted(total, wanted) - 1, first, stop - 1)
    return picked
