"""How far an error in ln L moves each parameter, in units of that parameter's own error."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import build_tables

N_PROBES = 64
_INJECTION_GROUPS = 4096


class Probe(NamedTuple):
    """To first order, a shift is the posterior's covariance times the gradient of the error.

    The gradient is that of a plane through the errors at a few draws, so it sees edges too.
    """

    rows: Array  # of those draws
    response: Array  # (parameter, draw)

    @classmethod
    def of(cls, coordinates: Array, usable: Array, rng: np.random.Generator) -> "Probe":
        """From draws of the posterior, of which the rows in `usable` may be probed."""
        distinct = usable[np.unique(coordinates[usable], axis=0, return_index=True)[1]]
        rows = rng.permutation(distinct)[:N_PROBES]
        standard = (coordinates - coordinates[rows].mean(axis=0)) / coordinates.std(axis=0)
        covariance = np.atleast_2d(np.cov(standard.T))
        return cls(rows, covariance @ np.linalg.pinv(standard[rows]))

    def rms(self, errors: Array) -> Array:
        """Of the total shift, from (draw, term) errors that are independent of one another."""
        return np.linalg.norm(self.response @ errors, axis=1)


def sample_errors(full: MonteCarlo, points: Array, rng: np.random.Generator) -> Array:
    """(point, event): errors like those that a finite number of samples leaves in ln I_i.

    A sum whose terms have random signs varies with the point as the error of the plain sum does.
    """
    tables, parts = build_tables(points, full.grid), []
    for nodes in full.events:
        signed, plain = (full.sums(one)(tables)[0] for one in (_with_signs(nodes, rng), nodes))
        parts.append(signed / (plain + 1e-300))
    return np.hstack(parts)


def injection_errors(full: MonteCarlo, points: Array, rng: np.random.Generator) -> Array:
    """(point, group): the same for N_exp, had the injections been drawn independently."""
    nodes = _with_signs(full.injections, rng)
    offsets = np.unique(np.linspace(0, nodes.size, _INJECTION_GROUPS + 1).astype(int))
    signed = full.sums(nodes._replace(offsets=offsets, log_scale=np.zeros(len(offsets) - 1)))
    sums = np.concatenate([signed(tables)[0] for _, tables in full.batches(points)])
    return full.observing_time_yr * np.exp(nodes.log_scale) * sums


def _with_signs(nodes: Nodes, rng: np.random.Generator) -> Nodes:
    return nodes._replace(
        weight=nodes.weight * (2 * rng.integers(2, size=nodes.size, dtype="i1") - 1)
    )
