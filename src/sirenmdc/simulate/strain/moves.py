"""Proposals for Metropolis-Hastings moves of all the particles at once."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from sirenmdc.arrays import Array, single
from sirenmdc.simulate.strain import kernel
from sirenmdc.simulate.strain.kernel import Coordinates
from sirenmdc.simulate.strain.lanes import cis
from sirenmdc.simulate.strain.mixture import Mixture
from sirenmdc.simulate.strain.posterior import Posterior

ROW = Coordinates(*range(len(Coordinates._fields)))
"""The row of each coordinate."""
Move = Callable[[Array], tuple[Array, Array]]
"""From straightened points to proposed ones, and the log of the Hastings ratio."""
_MEASURED = slice(5)
_EXTRINSIC = [*ROW[:3], *ROW[7:]]
_MIRRORS = single([[1, 1, -1, 0], [1, 1, -1, 0], [-1, 1, -1, 0], [-1, 0, 1, 0], [1, 0, 1, 1]])
"""The azimuth's sign and its half turns, the sign of cos(iota), and the twist's half turns."""
_MEMORY = single([[0.8], [0.8], [0.8], [0.2], [0.2]])
"""How much of each measured coordinate a refreshment keeps."""
_ANGLES = [ROW.azimuth, ROW.twist]


class Straightener:
    """Coordinates in which the first five are nearly a unit Gaussian, whatever the others are.

    The chirp mass and the effective spin lie on a thin curved sheet over the mass ratio and the
    other spin. The sheet is fitted to the particles and taken off, which leaves volumes in ratio.
    """

    def __init__(self, points: Array) -> None:
        self._middle = points.mean(axis=1, keepdims=True)
        flat = points - self._middle
        self._sheets = {}
        for row in ROW.chi_eff, ROW.log_chirp_mass:
            terms = self._terms(flat, row).astype(float)
            size = np.linalg.norm(terms, axis=1)
            normal = terms @ terms.T / np.outer(size, size) + 1e-10 * np.eye(len(terms))
            self._sheets[row] = single(np.linalg.solve(normal, terms @ flat[row] / size) / size)
            flat[row] -= self._sheets[row] @ terms
        self._widths = flat[_MEASURED].std(axis=1, keepdims=True)

    def straighten(self, points: Array) -> Array:
        flat = points.copy()
        flat[:7] -= self._middle[:7]
        for row, sheet in self._sheets.items():
            flat[row] -= sheet @ self._terms(flat, row)
        flat[_MEASURED] /= self._widths
        return flat

    def restore(self, flat: Array) -> Array:
        points = flat.copy()
        points[_MEASURED] *= self._widths
        for row, sheet in reversed(self._sheets.items()):
            points[row] += sheet @ self._terms(points, row)
        points[:7] += self._middle[:7]
        return points

    @staticmethod
    def _terms(flat: Array, row: int) -> Array:
        delta, diff, off = flat[ROW.delta], flat[ROW.chi_diff], flat[ROW.chi_eff]
        square = delta * delta
        terms = [
            np.ones_like(delta),
            delta,
            diff,
            square,
            delta * diff,
            diff * diff,
            square * delta,
        ]
        if row == ROW.log_chirp_mass:
            terms += [square * square, square * diff, off, off * off, off * delta, off * square]
        return np.array(terms)


class Moves:
    """The moves of one run. They take turns, and are tuned to the particles at each level."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator, *, is_rough: bool) -> None:
        """Rough moves are cheap, and are enough for a density with one broad mode."""
        self._posterior, self._rng = posterior, rng
        sky, orbit = [ROW.cos_zenith, ROW.azimuth], [ROW.cos_iota, ROW.twist]
        masses = partial(self._differential, [ROW.delta, ROW.chi_diff])
        angles = partial(self._differential, sky + orbit)
        afresh = self._independent
        moves: list[Move] = [self._refresh, masses, angles, partial(self._differential, orbit)]
        if not is_rough:
            moves = [afresh, self._refresh, masses, afresh, self._mirror, self._along_ridge]
            moves += [afresh, self._refresh, masses, afresh, self._along_ridge, angles]
        self.turns = cycle(moves)
        self._mixtures: list[Any] = [] if is_rough else [None, None]

    def tune(self, pool: Array) -> None:
        """Take the shape of the straightened particles."""
        # In order of azimuth, neighbours are mostly of one mode, and show its own shape.
        self._pool = pool.take(np.argsort(pool[ROW.azimuth]), axis=1)
        halves = zip(np.array_split(pool[_EXTRINSIC], 2, axis=1), self._mixtures, strict=False)
        self._mixtures = [Mixture(half, self._rng, earlier) for half, earlier in halves]

    def _independent(self, flat: Array) -> tuple[Array, Array]:
        """Draw the extrinsic coordinates afresh, from a mixture fitted to the other half.

        A mixture that had seen a particle would favour that particle's own place.
        """
        proposed, extrinsic, log_ratio = flat.copy(), flat[_EXTRINSIC], []
        for half, mixture in zip(
            np.array_split(extrinsic, 2, 1), self._mixtures[::-1], strict=True
        ):
            old = mixture.log_density(half)
            half[:] = mixture.draw(half.shape[1], self._rng)
            log_ratio.append(old - mixture.log_density(half))
        proposed[_EXTRINSIC] = extrinsic
        beyond = np.any(abs(proposed[_ANGLES]) > np.pi, axis=0)
        return proposed, np.where(beyond, -np.inf, np.concatenate(log_ratio))

    def _mirror(self, flat: Array) -> tuple[Array, Array]:
        """Jump to where nearby interferometers hear much the same.

        That is half a turn about the baseline, or the mirror image in the ground, with the orbit
        seen from its other side; or both; or half a turn of the orbit.
        """
        choice = self._rng.integers(len(_MIRRORS), size=flat.shape[1])
        sign, turn, side, orbit = _MIRRORS.T[:, choice]
        proposed = flat.copy()
        proposed[ROW.azimuth] = _wrap(sign * flat[ROW.azimuth] + np.pi * turn)
        proposed[ROW.cos_iota] *= side
        proposed[ROW.twist] = _wrap(flat[ROW.twist] + np.pi * orbit)
        return proposed, np.float32(0)

    def _refresh(self, flat: Array) -> tuple[Array, Array]:
        """Draw the measured coordinates nearly afresh from their Gaussian."""
        old, proposed = flat[_MEASURED], flat.copy()
        new = _MEMORY * old + (1 - _MEMORY**2) ** 0.5 * self._rng.standard_normal(
            old.shape, np.float32
        )
        proposed[_MEASURED] = new
        return proposed, np.sum(new * new - old * old, axis=0) / 2

    def _differential(self, rows: list[int], flat: Array) -> tuple[Array, Array]:
        """Step by the difference of two other particles (ter Braak 2006).

        A whole difference between two modes carries a particle from one to the other.
        """
        size, pool = flat.shape[1], self._pool[rows]
        u = self._rng.random((4, size), np.float32)
        first = (u[0] * pool.shape[1]).astype(np.intp)
        is_local = u[1] < 0.5
        second = first + ((u[2] - 0.5) * np.where(is_local, 0.1, 1) * pool.shape[1]).astype(np.intp)
        step = pool.take(first, axis=1, mode="wrap") - pool.take(second, axis=1, mode="wrap")
        turning = [place for place, row in enumerate(rows) if row in _ANGLES]
        step[turning] = _wrap(step[turning])
        proposed = flat.copy()
        proposed[rows] += step * np.minimum(1.6 * u[3] + 0.1, 1)
        proposed[_ANGLES] = _wrap(proposed[_ANGLES])
        return proposed, np.float32(0)

    def _along_ridge(self, flat: Array) -> tuple[Array, Array]:
        """Move on the sky, and turn the orbit so that two interferometers hear the same (2,2) mode.

        With g the ratio of their patterns and w that of the wave's two circular polarisations, the
        ratio of what they hear is (Re g + i s Im g) times their delay's phase, s = (1 - w)/(1 + w).
        That is solved for s at the new place. Twists a quarter of a turn apart have the same w.
        """
        proposed, _ = self._differential([ROW.cos_zenith, ROW.azimuth], flat)
        anywhere = self._rng.random((2, flat.shape[1]), np.float32)
        proposed[ROW.azimuth] = np.where(
            anywhere[0] < 0.3, _wrap(2 * np.pi * anywhere[1]), proposed[ROW.azimuth]
        )
        quarters = np.float32(np.pi / 2) * self._rng.integers(4, size=flat.shape[1], dtype=np.int8)
        if len(self._posterior.positions) == 1:
            proposed[ROW.twist] = _wrap(proposed[ROW.twist] + quarters)
            return proposed, np.float32(0)
        (g, delay), (new_g, new_delay) = (
            self._second_over_first(flat),
            self._second_over_first(proposed),
        )
        cos, twist = flat[ROW.cos_iota], flat[ROW.twist]
        w = ((1 - cos) / (1 + cos)) ** 2 * cis(-4 * np.sign(cos) * twist)
        s = (1 - w) / (1 + w)
        heard = (g.real + 1j * g.imag * s) * cis(delay - new_delay)
        new_s = (heard - new_g.real) / (1j * new_g.imag)
        new_w = (1 - new_s) / (1 + new_s)
        root = np.sqrt(abs(new_w))
        new_cos = proposed[ROW.cos_iota] = (1 - root) / (1 + root)
        proposed[ROW.twist] = _wrap(-np.sign(new_cos) * np.angle(new_w) / 4 + quarters)
        return proposed, _log_area(g, w, cos) - _log_area(new_g, new_w, new_cos)

    def _second_over_first(self, flat: Array) -> tuple[Array, Array]:
        """Return g, and the phase that the delay adds at the mean frequency."""
        geometry, positions = self._posterior.geometry, self._posterior.positions
        direction, helicity = kernel.sky(flat[ROW.cos_zenith], flat[ROW.azimuth])
        wave = kernel.polarisation(helicity, 1)
        g = kernel.pattern(geometry.tensor[1], wave) / kernel.pattern(geometry.tensor[0], wave)
        lead = single(positions[1] - positions[0]) @ np.array(direction)
        return g, 2 * np.pi * geometry.mean_frequency * lead


def _log_area(g: Array, w: Array, cos: Array) -> Array:
    """Return ln of the area that the heard ratio sweeps, per unit cos(iota) and twist."""
    return np.log(g.imag**2 * (1 - cos) ** 3 / ((1 + cos) ** 5 * abs(1 + w) ** 4))


def _wrap(angle: Array) -> Array:
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))
