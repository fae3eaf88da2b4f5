"""Polynomials that stand in for the waveform while the sampler runs.

They are fitted to the real waveform at some of the particles, and fitted again as the particles
close in. The final samples are corrected to the real waveform, so an error here costs only time.
"""

from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.stats import zscore

from sirenmdc.arrays import Array, single
from sirenmdc.detector.source import component_masses
from sirenmdc.simulate.strain.basis import MODE, Basis
from sirenmdc.simulate.strain.kernel import Coordinates, Polynomials, monomials, variables
from sirenmdc.simulate.strain.signal import QUADRUPOLE, M

IS_QUADRUPOLE = MODE == QUADRUPOLE
_WAVEFORMS_A_TERM = 2.4
_DEPHASINGS = 4


class Aligned(NamedTuple):
    """Ratios of waveforms to the reference, less the (2,2) mode's norm, phase and time."""

    modulus: Array  # (n, node)
    argument: Array  # (n, node)
    norm: Array  # (n,)
    phase: Array  # (n,) of the orbit
    time: Array  # (n,) seconds


class Expander:
    """Makes the polynomials of one event, aligned in one interferometer."""

    def __init__(self, basis: Basis, interferometer: int) -> None:
        self.basis = basis
        root = basis.root[interferometer][:, IS_QUADRUPOLE]
        gram = (root.conj().T @ root).real
        self._root = np.linalg.cholesky(gram / gram.sum() + 1e-14 * np.eye(len(gram)), upper=True)
        self._weights = gram.sum(axis=0) / gram.sum()
        self._shifts = np.column_stack([M[MODE], -2 * np.pi * basis.nodes])
        self._align = np.linalg.pinv(self._root @ self._shifts[IS_QUADRUPOLE]) @ self._root
        frequency = basis.nodes[IS_QUADRUPOLE]
        self.mean_frequency = float(self._weights @ frequency)
        self.bandwidth = float(np.linalg.norm(self._root @ (frequency - self.mean_frequency)))

    def intrinsic(self, x: Coordinates) -> Array:
        """Return rows of the two masses and the two spins."""
        chirp_mass = np.exp(x.log_chirp_mass + self.basis.reference.log_chirp_mass)
        return np.column_stack([*component_masses(chirp_mass, x.delta), *spins(x)])

    def aligned(self, intrinsic: Array) -> Aligned:
        """Evaluate the real waveform."""
        modulus, argument = self.basis.waveform_ratios(intrinsic)
        norm = modulus[:, IS_QUADRUPOLE] @ self._weights
        shift = argument[:, IS_QUADRUPOLE] @ self._align.T
        return Aligned(modulus / norm[:, None], argument - shift @ self._shifts.T, norm, *shift.T)

    def dephasing(self, aligned: Aligned) -> Array:
        """Return rows whose norms are the rms differences of the (2,2) phase from the reference."""
        return aligned.argument[:, IS_QUADRUPOLE] @ self._root.T

    def examples(
        self, points: Array, degree: int, rng: np.random.Generator
    ) -> tuple[Coordinates, Aligned]:
        """Choose enough particles to fit polynomials of a degree to, and give their waveforms."""
        # Outlying particles are favoured, since a polynomial is worst where it extrapolates.
        odds = (
            1 + np.sum(zscore(np.stack(variables(Coordinates(*points))), axis=1) ** 2, axis=0)
        ) ** 2
        count = int(_WAVEFORMS_A_TERM * len(_factors(degree)))
        chosen = points[:, np.argsort(rng.exponential(size=len(odds)) / odds)[:count]].astype(float)
        aligned = self.aligned(self.intrinsic(Coordinates(*chosen)))
        # IMRPhenomHM has no value for a few extreme mass ratios and spins.
        sound = np.isfinite(aligned.modulus + aligned.argument).all(axis=1)
        return Coordinates(*chosen[:, sound]), Aligned(*(part[sound] for part in aligned))

    def fit(self, x: Coordinates, aligned: Aligned, degree: int, nodes: Array) -> Polynomials:
        """Fit the ratios at some nodes. The extras are ln(norm) and the main dephasings."""
        factors, values = _factors(degree), np.stack(variables(x))
        centre, scale = values.mean(axis=1), 1 / values.std(axis=1)
        height = np.where(M[MODE] == 3, aligned.modulus / x.delta[:, None], aligned.modulus)
        height = np.where(MODE == 0, height**2, height)
        dephasing = self.dephasing(aligned)
        main = np.linalg.eigh(dephasing.T @ dephasing)[1][:, -_DEPHASINGS:]
        solve = np.linalg.pinv(monomials(x, centre, scale, factors), rcond=1e-6)
        ratios = np.stack(
            [part[:, nodes].T @ solve for part in (height, aligned.argument)], axis=-1
        )
        extras = np.column_stack([np.log(aligned.norm), dephasing @ main]).T @ solve
        return Polynomials(single(centre), single(scale), factors, single(ratios), single(extras))


def spins(x: Coordinates) -> tuple[Array, Array]:
    return x.chi_eff + (1 - x.delta) * x.chi_diff, x.chi_eff - (1 + x.delta) * x.chi_diff


@cache
def _factors(degree: int) -> Array:
    """Return `Polynomials.factors`. The last variable is a square, and counts twice."""
    products = [
        axes
        for length in range(degree + 1)
        for axes in combinations_with_replacement(range(5), length)
        if length + axes.count(4) <= degree
    ]
    return np.array([(0, 0), *((products.index(axes[:-1]), axes[-1]) for axes in products[1:])])
