"""All that the strain's likelihood needs to know of a network, as arrays that can be sealed."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.network import Network
from sirenmdc.detector.noise import F_MIN

EDGES = np.geomspace(F_MIN, 4096.0, 769)
"""Hz: the edges of the cells of frequency, each 1% wide, that every event's noise is drawn in."""
CELLS = np.sqrt(EDGES[1:] * EDGES[:-1])
"""Hz: their centres."""


class Sites(NamedTuple):
    """One row for each interferometer, in equatorial axes at sidereal time 0."""

    tensor: Array  # (3, 3): F+ = tensor : (XX - YY) and Fx = tensor : (XY + YX)
    position: Array  # (3,) light seconds from the Earth's centre
    weights: Array  # (cell,) 4 df / S(f)

    @classmethod
    def of(cls, network: Network) -> Sites:
        """Solve for each tensor and position from the responses to a few waves."""
        theta, phi = np.reshape(np.meshgrid([0.5, 1.2, 2.0], [0.3, 1.4, 2.9, 4.0]), (2, -1))
        direction, west, north = sky_axes(theta, phi)
        plus = west[:, :, None] * west[:, None] - north[:, :, None] * north[:, None]
        f_plus, _, delay = np.stack([one.response(theta, phi, 0.0, 0.0) for one in network], -1)
        tensor = np.linalg.lstsq(plus.reshape(-1, 9), f_plus, rcond=1e-10)[0]
        position = np.linalg.lstsq(-direction, delay)[0]
        weights = np.stack([one.noise.weights(EDGES) for one in network])
        # The floor keeps the Gram matrix invertible where an interferometer is deaf.
        weights = np.maximum(weights, 1e-14 * weights.max())
        return cls(tensor.T.reshape(-1, 3, 3), position.T, weights)

    def take(self, index: Array) -> Sites:
        return Sites(*(column[index] for column in self))

    def turned(self, time: Array, axes: Array) -> tuple[Array, Array]:
        """Return the tensors and the positions at some sidereal times in days, along other axes.

        The rows of `axes` are unit vectors. The results are (interferometer, time, 3[, 3]).
        """
        cos, sin = np.cos(2 * np.pi * time), np.sin(2 * np.pi * time)
        zero, one = np.zeros_like(time), np.ones_like(time)
        spin = np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, one]])
        rotation = axes @ np.moveaxis(spin, -1, 0)
        position = rotation @ self.position[:, None, :, None]
        return rotation @ self.tensor[:, None] @ rotation.mT, position[..., 0]


def sky_axes(theta: Array, phi: Array) -> tuple[Array, Array, Array]:
    """Return the unit vectors (n, 3) towards a source, and to the west and the north of it.

    The last two are the wave's axes X and Y at a polarisation angle of 0, as in LAL.
    """
    direction = np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)
    west = np.stack([np.sin(phi), -np.cos(phi), np.zeros_like(phi)], axis=-1)
    return np.stack(direction, axis=-1), west, np.cross(west, np.stack(direction, axis=-1))
