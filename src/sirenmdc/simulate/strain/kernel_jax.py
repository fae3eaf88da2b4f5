"""The formulae of `kernel`, run by JAX over all particles and nodes at once, for GPUs."""

import jax
import jax.numpy as jnp
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.simulate.strain import kernel
from sirenmdc.simulate.strain.kernel import Coordinates, Geometry, Outputs, Polynomials

_NODES_A_STEP = 64


class JaxKernel:
    """Like `CpuKernel`, with the event's arrays kept on JAX's device."""

    def __init__(
        self, geometry: Geometry, polynomials: Polynomials, mode: Array, root: Array, data: Array
    ) -> None:
        self._factors = tuple(map(tuple, polynomials.factors.tolist()))

        def padded(array: Array, *axes: int) -> Array:
            """Add nodes that count for nothing, so that few shapes are compiled."""
            spare = 1 + (-len(mode) - 1) % _NODES_A_STEP
            return np.pad(array, [(0, spare * (axis in axes)) for axis in range(array.ndim)])

        geometry = geometry._replace(nodes=padded(geometry.nodes, 1))
        polynomials = polynomials._replace(ratios=padded(polynomials.ratios, 0))
        arrays = geometry, polynomials, padded(mode, 0), padded(root, 1, 2), padded(data, 1)
        self._arrays = jax.device_put(arrays)

    def __call__(self, points: Array) -> Outputs:
        size = points.shape[1]
        # Padded to a power of two, so that few shapes are compiled.
        padded = np.zeros((len(points), 1 << (size - 1).bit_length()), np.float32)
        padded[:, :size] = points
        # A GPU's default for products of matrices has only three digits.
        with jax.enable_x64(False), jax.default_matmul_precision("highest"):
            out = np.asarray(_evaluate(self._factors, padded, *self._arrays))
        return Outputs.of(out[:, :size])


@jax.jit(static_argnums=0)
def _evaluate(
    factors: tuple[tuple[int, int], ...], points: Array, geometry: Geometry,
    polynomials: Polynomials, mode: Array, root: Array, data: Array,
) -> Array:  # fmt: skip
    x = Coordinates(*points)
    terms = kernel.monomials(x, polynomials.centre, polynomials.scale, factors)
    direction, helicity = kernel.sky(x.cos_zenith, x.azimuth)
    turn, orbit, response = kernel.orient(x, helicity, geometry.tensor[0], geometry.mean_frequency)
    wave = kernel.polarisation(helicity, turn)
    direct, mirrored, factor = (
        jnp.stack(part)[mode] for part in kernel.mode_factors(x, orbit, response)
    )
    height, argument = jnp.einsum("jtc,tn->cjn", polynomials.ratios, terms)
    height = jnp.where(mode[:, None] == 0, kernel.from_power(height), height)
    plus, cross = height * (direct + mirrored), height * (direct - mirrored)
    nodes = jnp.moveaxis(geometry.nodes, -1, 0)[..., None]
    whitened = root @ (factor * kernel.ratio(nodes, wave, direction, x.time, plus, cross, argument))
    misfit, power = (jnp.sum(abs(z) ** 2, (0, 1)) for z in (whitened - data[..., None], whitened))
    return jnp.vstack([misfit, power, response, *direction, polynomials.extras @ terms])
