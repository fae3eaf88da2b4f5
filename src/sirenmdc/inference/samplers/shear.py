"""Coordinates without bounds in which the ridge of a spectral-siren posterior is straight.

A catalogue measures H(z) at one redshift well, and Om0 poorly, so the posterior is a thin ridge
along which Om0 can cross much of its prior. The probit that removes the prior's bounds bends that
ridge by several times its width, and Hamiltonian chains then stick in its ends. So the other
probits are shifted by a function of the widest one, and then of the next widest. Such a shear has
a unit Jacobian.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sirenmdc.arrays import Array
from sirenmdc.inference.samplers.transport import Box

_SHEARS = 2
_RIDGE = 0.3


class Shear(NamedTuple):
    """A shift of the probits by a parabola in one coordinate's place in the box, and a line."""

    axis: int
    centre: Array  # (2,): of that coordinate's place in the box, and of its probit
    scale: Array  # (2,): their deviations
    coefficients: Array  # (3, coordinate), and zero for the axis itself

    def terms(self, probit: Array) -> tuple[Array, Array]:
        """The three functions of the axis at each point, and their derivatives."""
        x = probit[..., self.axis]
        place, line = (
            (ndtr(x) - self.centre[0]) / self.scale[0],
            (x - self.centre[1]) / self.scale[1],
        )
        slope = np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi) / self.scale[0]
        slopes = slope, 2 * place * slope, np.full(x.shape, 1 / self.scale[1])
        return np.stack([place, place**2, line], axis=-1), np.stack(slopes, axis=-1)

    def shift(self, probit: Array) -> Array:
        return self.terms(probit)[0] @ self.coefficients

    def pull_back(self, probit: Array, gradient: Array) -> Array:
        """From a gradient in the shifted coordinates to that in the unshifted ones."""
        result = gradient.copy()
        result[:, self.axis] += np.sum(self.terms(probit)[1] @ self.coefficients * gradient, axis=1)
        return result


class Sheared:
    """The chart that straightens some draws. Its methods call the straight coordinates probits."""

    def __init__(self, box: Box, draws: Array, gradients: Array | None = None) -> None:
        """The gradients of the log density in the box's probits, if given, sharpen the fit.

        They have no mean given the other coordinates, so they serve as control variates
        (Mira, Solgi and Imparato 2013).
        """
        self._box, self._shears = box, []
        probit, is_shifted = box.probit(draws), np.ones(draws.shape[1], bool)
        for axis in np.argsort(-probit.std(axis=0))[: min(_SHEARS, draws.shape[1] - 1)]:
            is_shifted[axis], both = False, np.stack([ndtr(probit[:, axis]), probit[:, axis]])
            empty = np.zeros((3, draws.shape[1]))
            shear = Shear(axis, both.mean(axis=1), both.std(axis=1) + 1e-12, empty)
            known = [shear.terms(probit)[0], np.ones((len(probit), 1))]
            if gradients is not None:
                known.append(
                    gradients[:, is_shifted] / (gradients[:, is_shifted].std(axis=0) + 1e-12)
                )
            design = np.hstack(known)
            penalty = np.diag(np.r_[1e-6, _RIDGE, _RIDGE, np.full(design.shape[1] - 3, 1e-6)])
            fitted = np.linalg.solve(design.T @ design + penalty, design.T @ probit[:, is_shifted])
            shear.coefficients[:, is_shifted] = fitted[:3]
            probit = probit - shear.shift(probit)
            gradients = None if gradients is None else shear.pull_back(probit, gradients)
            self._shears.append(shear)

    def probit(self, position: Array) -> Array:
        probit = self._box.probit(position)
        for shear in self._shears:
            probit = probit - shear.shift(probit)
        return probit

    def position(self, probit: Array) -> Array:
        return self._box.position(self._stages(probit)[-1])

    def log_density(
        self, in_probits: Callable[[Array], tuple[Array, Array]], probit: Array
    ) -> tuple[Array, Array]:
        """A log density and its gradient here, from those in the box's own probits."""
        *stages, last = self._stages(probit)
        value, gradient = in_probits(last)
        for shear, stage in zip(self._shears, reversed(stages), strict=True):
            gradient = shear.pull_back(stage, gradient)
        return value, gradient

    def _stages(self, probit: Array) -> list[Array]:
        """The straight coordinates, and then those after each shear is put back."""
        stages = [probit]
        for shear in reversed(self._shears):
            stages.append(stages[-1] + shear.shift(stages[-1]))
        return stages
