"""Relative binning (Zackay, Dai and Venumadhav 2018, arXiv:1806.08792), mode by mode.

Near the posterior, each mode of a template is that of the reference times a smooth ratio. The
ratio is a cubic spline in ln f through its values r at a few nodes, so the template is a sum of
fixed functions with the coefficients r. With G = U*U the Gram matrix of those functions, and b
their inner products with the data, ln L = -|U r - y|^2 / 2 + constant, where U* y = b.
The numbers y are the *reduced data*, and are all that is sealed of the strain.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import solve_triangular

from sirenmdc.arrays import Array
from sirenmdc.detector.waveform import RUN, polar_modes
from sirenmdc.simulate.strain import signal
from sirenmdc.simulate.strain.reference import Reference
from sirenmdc.simulate.strain.sites import Sites

NODES = RUN * np.array([1, 3, 1, 3, 1, 3])
"""The number of nodes of each of `MODES`."""
MODE = np.repeat(np.arange(len(NODES)), NODES)
"""The mode of each node."""
_TAIL = 1e-4
"""The share of a mode's information that lies beyond its last node, and before its first."""
_JITTER = 1e-10
"""The (2,2) and (3,2) modes are alike in the inspiral, which leaves G all but singular."""


class Basis(NamedTuple):
    """An event's functions. They follow from public numbers alone."""

    reference: Reference
    sites: Sites
    nodes: Array  # Hz
    modulus: Array  # of the reference's modes at the nodes
    argument: Array
    carriers: Array  # (cell, channel, mode): the reference's modes, arriving at time 0
    splines: Array  # (cell, node)
    root: Array  # U: (interferometer, node, node), upper triangular

    @classmethod
    def of(cls, reference: Reference, sites: Sites) -> Basis:
        frequency = signal.in_band(reference.intrinsic[0, :2].sum())
        weights = sites.weights[:, : len(frequency)]
        modulus, argument = signal.every_mode(frequency, reference.intrinsic)
        places = zip(modulus, NODES, strict=True)
        nodes = np.concatenate(
            [_place_nodes(frequency, weights.sum(axis=0), *one) for one in places]
        )
        carriers = signal.mixing(argument) * (modulus * np.exp(1j * argument)).T[:, None]
        curves = splines(nodes, frequency)
        distinct, which = np.unique(weights, axis=0, return_inverse=True)
        root = np.stack([_gram_root(carriers, curves, one) for one in distinct])[which]
        (modulus,), (argument,) = polar_modes(nodes, MODE, reference.intrinsic)
        return cls(reference, sites, nodes, modulus, argument, carriers, curves, root)

    def waveform_ratios(self, intrinsic: Array) -> tuple[Array, Array]:
        """Return the modulus and the unwrapped argument of h_lm over the reference's, (n, node)."""
        modulus, argument = polar_modes(self.nodes, MODE, intrinsic)
        return modulus / self.modulus, argument - self.argument

    def ratios(self, factors: Array, modulus: Array, argument: Array) -> Array:
        """Return r, (n, interferometer, node), from `signal.projection` and `waveform_ratios`."""
        delay = np.exp(2j * np.pi * self.nodes * self.reference.arrival[:, None])
        return factors * delay * (modulus * np.exp(1j * argument))[:, None]

    def whiten(self, ratios: Array) -> Array:
        """Return U r, which is what a template adds to the reduced data."""
        return (ratios.swapaxes(0, 1) @ self.root.mT).swapaxes(0, 1)

    def reduce(self, products: Array) -> Array:
        """Return y from the inner products b, both (interferometer, node)."""
        pairs = zip(self.root, products, strict=True)
        return np.stack([solve_triangular(root, b, trans="C") for root, b in pairs])


def splines(nodes: Array, frequency: Array) -> Array:
    """Return, as (frequency, node), the spline that is 1 at each node and 0 at its mode's others.

    It is level beyond the ends.
    """
    columns = []
    for knots in np.split(np.log(nodes), np.cumsum(NODES)[:-1]):
        spline = make_interp_spline(knots, np.eye(len(knots)), check_finite=False)
        columns.append(spline(np.clip(np.log(frequency), knots[0], knots[-1])))
    return np.hstack(columns)


def _place_nodes(frequency: Array, weights: Array, modulus: Array, count: int) -> Array:
    """Space a mode's nodes by where it tells of the parameters, and closer in its ringdown.

    That information is its power, stressed at low frequencies, where the chirp's phase changes
    most, and at high ones, where a shift in time does. The exponents were found by trial.
    """
    log_f, power = np.log(frequency), modulus**2 * weights
    stresses = frequency ** np.array([[0], [-5], [2], [4]])
    information = np.sum(stresses / (stresses @ power)[:, None], axis=0) * power + 1e-14
    below = np.cumsum(information)
    ends = np.interp([_TAIL, 1 - _TAIL], below / below[-1], log_f)
    ringing = np.minimum(abs(np.gradient(np.log(modulus), log_f) + 7 / 6), 4)
    length = np.cumsum(information**0.2 * (1 + ringing / 2))
    first, last = np.interp(ends, log_f, length)
    return np.exp(np.interp(np.linspace(first, last, count), length, log_f))


def _gram_root(carriers: Array, curves: Array, weights: Array) -> Array:
    beats = weights[:, None, None] * (carriers.conj().mT @ carriers)
    rows = [
        curves[:, mode == MODE].T @ (beats[:, mode].take(MODE, axis=1) * curves).view(float)
        for mode in range(len(NODES))
    ]
    gram = np.vstack(rows).view(complex)
    diagonal = gram.diagonal().real
    return np.linalg.cholesky(
        gram + _JITTER * np.diag(diagonal + 1e-6 * diagonal.max()), upper=True
    )
