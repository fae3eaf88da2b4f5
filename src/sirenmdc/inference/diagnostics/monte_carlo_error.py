"""How far the Monte Carlo error in ln L moves each parameter, in units of its own error.

The variance of ln L itself says little in a large catalogue, since an error that is the same all
over the posterior moves nothing (Essick and Farr 2022). Only the error's slope does.
"""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.likelihood.compression import Compressed
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import batches_of_tables
from sirenmdc.inference.prior import Prior

_FEWEST_PROBES, _PROBES_A_PARAMETER = 64, 4
_INJECTION_GROUPS = 4096


def n_probes(n_parameters: int) -> int:
    """Enough draws to fix a plane through them well, however many the parameters."""
    return max(_FEWEST_PROBES, _PROBES_A_PARAMETER * n_parameters)


class Probe(NamedTuple):
    """To first order, a shift is the posterior's covariance times the gradient of the error.

    The gradient is that of a plane through the errors at a few draws, so it sees edges too.
    """

    rows: Array  # of those draws
    response: Array  # (parameter, draw)

    @classmethod
    def of(cls, coordinates: Array, usable: Array, rng: np.random.Generator) -> Probe:
        """From draws of the posterior, of which the rows in `usable` may be probed."""
        distinct = usable[np.unique(coordinates[usable], axis=0, return_index=True)[1]]
        rows = rng.permutation(distinct)[: n_probes(coordinates.shape[1])]
        standard = (coordinates - coordinates[rows].mean(axis=0)) / coordinates.std(axis=0)
        covariance = np.atleast_2d(np.cov(standard.T))
        return cls(rows, covariance @ np.linalg.pinv(standard[rows]))

    def rms(self, errors: Array) -> Array:
        """The rms of the total shift, from (draw, term) errors that are independent."""
        return np.linalg.norm(self.response @ errors, axis=1)


def monte_carlo_shifts(
    compressed: Compressed, prior: Prior, points: Array, rng: np.random.Generator
) -> Diagnostics:
    """The rms shift of each hyperparameter over other samples, and over other injections."""
    # In a small catalogue a few terms dominate, and one set of random signs would be noisy.
    repeats = int(np.clip(2000 // compressed.n_events, 1, 16))
    probe = Probe.of(prior.coordinates(points), np.arange(len(points)), rng)
    shifts = np.zeros((2, len(prior.free)))
    for row, errors in zip(shifts, (sample_errors, injection_errors), strict=True):
        draws = [errors(compressed, points[probe.rows], rng) for _ in range(repeats)]
        row[prior.free] = probe.rms(np.hstack(draws)) / np.sqrt(repeats)
    return Diagnostics(shift_from_samples=shifts[0], shift_from_injections=shifts[1])


def sample_errors(compressed: Compressed, points: Array, rng: np.random.Generator) -> Array:
    """Errors like those that the whole catalogue's samples leave in ln I_i, as (point, event).

    A sum whose terms have random signs varies with the point as the error of the plain sum does.
    """
    events = compressed.thinned_events
    signed, plain = (
        _sums(compressed, nodes, points)
        for nodes in (_with_signs(events.with_full_noise(), rng), events.nodes)
    )
    return signed / (plain + 1e-300)


def injection_errors(compressed: Compressed, points: Array, rng: np.random.Generator) -> Array:
    """The same for N_exp, as (point, group), had the injections been drawn independently."""
    nodes = _with_signs(compressed.thinned_injections.with_full_noise(), rng)
    offsets = np.unique(np.linspace(0, nodes.size, _INJECTION_GROUPS + 1).astype(int))
    in_groups = nodes._replace(offsets=offsets, log_scale=np.zeros(len(offsets) - 1))
    scale = compressed.observing_time_yr * np.exp(nodes.log_scale)
    return scale * _sums(compressed, in_groups, points)


def _sums(compressed: Compressed, nodes: Nodes, points: Array) -> Array:
    """The sum of weight * rate over each group, as (point, group)."""
    kernel, parts = compressed.kernel_of(nodes), []
    for tables, count in batches_of_tables(points, compressed.grid):
        parts.append(np.asarray(tables.unit)[:count, None] * kernel.events(tables, count).total)
    return np.concatenate(parts)


def _with_signs(nodes: Nodes, rng: np.random.Generator) -> Nodes:
    signs = 2 * rng.integers(2, size=nodes.size, dtype="i1") - 1
    return nodes._replace(weight=nodes.weight * signs)
