"""One event's posterior in the sampler's coordinates, and the way back to the source's parameters.

The prior is `event_prior` in the masses and the distance, with isotropic angles, uniform aligned
spins, and a uniform time and phase. The likelihood is the strain's times the observed S/N's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array, single
from sirenmdc.detector.source import DAY_S, Sources, component_masses
from sirenmdc.detector.waveform import MAX_TOTAL_MASS
from sirenmdc.simulate.event_prior import MAX_DISTANCE, log_prior
from sirenmdc.simulate.strain import kernel, signal
from sirenmdc.simulate.strain.basis import MODE
from sirenmdc.simulate.strain.expansion import IS_QUADRUPOLE, Aligned, Expander, spins
from sirenmdc.simulate.strain.kernel import Coordinates, Geometry, Outputs
from sirenmdc.simulate.strain.reduction import Reduced
from sirenmdc.simulate.strain.reference import MAX_DELTA
from sirenmdc.simulate.strain.sites import sky_axes
from sirenmdc.simulate.strain.thinning import thin

Kernel = Callable[[Array], Outputs]
_ONE_SITE_S = 1e-4
"""Interferometers within this light travel time of each other have no baseline."""
_GUIDE_SIGMAS, _GUIDE_FLOOR, _GUIDE_CEILING = 4.0, 0.05, 0.25
_BOX_WIDTHS = 4.0


class Densities(NamedTuple):
    """Logarithms, each up to a constant."""

    prior: Array
    # A broad Gaussian about the reference in what the (2,2) mode measures. The sampler starts from
    # the prior times this, and trades it for the likelihood.
    guide: Array
    likelihood: Array


class Posterior:
    def __init__(self, reduced: Reduced, snr: float, make_kernel: Callable) -> None:
        """`snr` is the observed S/N, and `make_kernel` is `CpuKernel` or `JaxKernel`."""
        basis, data = self.basis, self.data = reduced
        self.snr, self._make_kernel = float(snr), make_kernel
        # The reference's (2,2) mode is matched against each interferometer's data.
        template = basis.root[..., IS_QUADRUPOLE].sum(axis=-1)
        norm = np.linalg.norm(template, axis=1)
        matched = np.sum(template.conj() * data, axis=1) / norm
        self._order = np.argsort(-abs(matched))
        loudest = self._order[0]
        self.expander = Expander(basis, loudest)
        self._axes = self._baseline_axes()
        self.geometry = self._geometry()
        self.positions = basis.sites.turned(self._now, self._axes)[1][self._order, 0]

        # In radians. The floor allows for what the higher modes do to the reference's fit.
        widths = np.hypot(_GUIDE_SIGMAS / abs(matched[self._order]), _GUIDE_FLOOR)
        self._width = float(min(widths[0], _GUIDE_CEILING))
        # The other interferometers' arrivals, over their widths, from (1, time, direction).
        arrival = basis.reference.arrival[self._order]
        lateness = np.column_stack(
            [arrival[0] - arrival, np.ones_like(arrival), self.positions[0] - self.positions]
        )
        self._lateness = single(2 * np.pi * self.expander.bandwidth * lateness / widths[:, None])[
            1:
        ]
        amplitude = abs(matched[loudest]) / norm[loudest]
        self._centre = np.array([[amplitude], [np.angle(matched[loudest])], [0]], np.float32)
        units = np.array([[amplitude], [1], [1 / (2 * np.pi * self.expander.bandwidth)]])
        self._widths = single(self._width * units)

    def box(self) -> tuple[Array, Array]:
        """Return the corners of a box of coordinates that holds the guide."""
        _, delta, chi = self.basis.reference[:3]
        # The guide's Fisher matrix is taken in delta^2, in which the phase is nearly linear.
        point, step = np.array([0, chi, delta**2, 0]), 1e-5
        steps = np.zeros((len(Coordinates._fields), 5))
        steps[3:7] = point[:, None] + step * np.eye(4, 5, 1)
        steps[5] **= 0.5
        aligned = self.expander.aligned(self.expander.intrinsic(Coordinates(*steps)))
        slopes = self.expander.dephasing(aligned)[1:] / (step * self._width)
        precision = slopes @ slopes.T + np.diag(np.array([0.15, 0.5, 0.3, 0.6]) ** -2)
        reach = _BOX_WIDTHS * np.sqrt(np.linalg.inv(precision).diagonal())
        limits = np.array([[-np.inf, -1, 0, -1], [np.inf, 1, MAX_DELTA**2, 1]])
        intrinsic = np.clip([point - reach, point + reach], *limits)
        intrinsic[:, 2] **= 0.5
        measured = (self._centre + _BOX_WIDTHS * self._widths * [-1, 1]).T
        low, high = np.hstack([measured, intrinsic, np.outer([-1, 1], [1, np.pi, 1, np.pi])])
        return low, high

    def kernel(
        self, points: Array, degree: int, tolerance: float, rng: np.random.Generator
    ) -> Kernel:
        """Return a fast likelihood for the region of some particles.

        `degree` is that of its polynomials, and `tolerance` the S/N that thinning may lose.
        """
        x, aligned = self.expander.examples(points, degree, rng)
        root, data = self.basis.root[self._order], self.data[self._order]
        thinned = thin(root, data, self._place(x, aligned)[1][:, self._order], tolerance)
        return self._make_kernel(
            self.geometry._replace(nodes=self.geometry.nodes.take(thinned.kept, axis=1)),
            self.expander.fit(x, aligned, degree, thinned.kept),
            MODE[thinned.kept],
            *(np.ascontiguousarray(part, np.complex64) for part in (thinned.root, thinned.data)),
        )

    def allows(self, points: Array) -> Array:
        """Say which points are within the bounds of the coordinates."""
        x = Coordinates(*points)
        chi_1, chi_2 = spins(x)
        cosines = np.maximum(abs(x.cos_zenith), abs(x.cos_iota))
        inside = np.maximum(np.maximum(abs(chi_1), abs(chi_2)), cosines) < 1
        inside &= (x.delta > 0) & (x.delta < MAX_DELTA) & (x.amplitude > 0)
        return inside & (abs(x.phase - self._centre[1]) < np.pi)

    def densities(self, evaluate: Kernel, points: Array) -> Densities:
        """Evaluate points that are allowed, with the polynomials in place of the waveform."""
        x, out = Coordinates(*points), evaluate(points)
        late = self._lateness[:, 1:] @ np.array([x.time, *out.direction])
        measured = (points[:3] - self._centre) / self._widths
        offsets = np.vstack([measured, late + self._lateness[:, :1], out.extras[1:] / self._width])
        guide = -np.einsum("in,in->n", offsets, offsets) / 2
        prior = self._log_prior(x, out.response * np.exp(out.extras[0]) / x.amplitude)
        return Densities(prior, guide, self._log_likelihood(out.misfit, out.snr_squared))

    def exact(self, points: Array) -> tuple[Sources, Array]:
        """Return the sources at some points, and ln(prior x likelihood) with the real waveform."""
        x = Coordinates(*points.astype(float))
        sources, ratios = self._place(x, self.expander.aligned(self.expander.intrinsic(x)))
        whitened = self.basis.whiten(ratios)
        misfit, power = (np.sum(abs(z) ** 2, (1, 2)) for z in (whitened - self.data, whitened))
        density = self._log_prior(x, sources.luminosity_distance)
        return sources, np.nan_to_num(density + self._log_likelihood(misfit, power), nan=-np.inf)

    def _place(self, x: Coordinates, aligned: Aligned) -> tuple[Sources, Array]:
        """Return the sources that have these coordinates and waveforms, and their r."""
        mass_1, mass_2, chi_1, chi_2 = self.expander.intrinsic(x).T
        direction, helicity = kernel.sky(x.cos_zenith, x.azimuth)
        tensor, frequency = self.geometry.tensor[0], self.geometry.mean_frequency
        turn, orbit, response = kernel.orient(x, helicity, tensor, frequency)

        towards, across = (np.column_stack(vector) @ self._axes for vector in (direction, helicity))
        theta, phi = (
            np.arccos(towards[:, 2]),
            np.arctan2(towards[:, 1], towards[:, 0]) % (2 * np.pi),
        )
        _, west, north = sky_axes(theta, phi)
        psi = (np.angle(turn) / 2 + np.angle(np.sum(across * (west + 1j * north), axis=1))) % np.pi
        arrival = self.basis.reference.arrival[self._order[0]] + x.time
        time = arrival + self.positions[0] @ np.stack(direction)
        sources = Sources(
            mass_1, mass_2, response * aligned.norm / x.amplitude, theta, phi,
            np.arccos(x.cos_iota), psi, (self._now + (time - aligned.time) / DAY_S) % 1,
            (np.angle(orbit) - aligned.phase) % (2 * np.pi), chi_1, chi_2,
        )  # fmt: skip

        as_aligned = sources._replace(
            luminosity_distance=response / x.amplitude, phase=np.angle(orbit)
        )
        factors = signal.projection(as_aligned, self.basis.sites, self.basis.nodes, MODE, time)
        return sources, self.basis.ratios(factors, aligned.modulus, aligned.argument)

    def _log_prior(self, x: Coordinates, distance: Array) -> Array:
        chirp_mass = np.exp(x.log_chirp_mass + float(self.basis.reference.log_chirp_mass))
        masses = component_masses(chirp_mass, x.delta)
        total = masses[0] + masses[1]
        jacobian = total * total * distance / x.amplitude
        density = log_prior(*masses, distance, self.snr) + np.log(jacobian)
        return np.where((distance < MAX_DISTANCE) & (total < MAX_TOTAL_MASS), density, -np.inf)

    def _log_likelihood(self, misfit: Array, snr_squared: Array) -> Array:
        return -(misfit + (np.sqrt(snr_squared) - self.snr) ** 2) / 2

    @property
    def _now(self) -> Array:
        return np.array([self.basis.reference.tcoal])

    def _baseline_axes(self) -> Array:
        """Return axes with z from the loudest site to the next, or upwards if there is no other.

        x is the nearest to upwards, so the azimuths a and pi - a mirror each other in the ground.
        """
        positions = self.basis.sites.turned(self._now, np.eye(3))[1][self._order, 0]
        baselines = positions - positions[0]
        others = baselines[np.linalg.norm(baselines, axis=1) > _ONE_SITE_S]
        z, x = (others[0], positions[0]) if len(others) else (positions[0], np.ones(3))
        axes = np.linalg.qr(np.column_stack([z, x])).Q.T
        return np.stack([axes[1], np.cross(axes[0], axes[1]), axes[0]])

    def _geometry(self) -> Geometry:
        basis, sites = self.basis, self.basis.sites.take(self._order)
        before = signal.days_to_merger(np.exp(basis.reference.log_chirp_mass), basis.nodes, MODE)
        tensor, position = sites.turned(self._now - np.r_[0, before], self._axes)
        (xx, xy, xz), (_, yy, yz), (_, _, zz) = np.moveaxis(tensor, (2, 3), (0, 1))
        five = np.stack([xx - zz, yy - zz, 2 * xy, 2 * xz, 2 * yz], axis=-1)
        arrival = basis.reference.arrival[self._order]
        seconds = np.empty((len(arrival), len(MODE), 5))
        seconds[..., :3] = position[:, 1:] - position[0, 0]
        seconds[..., 3], seconds[..., 4] = -1, (arrival - arrival[0])[:, None]
        nodes = np.concatenate([five[:, 1:], 2 * np.pi * basis.nodes[:, None] * seconds], axis=-1)
        parts = five[:, 0], nodes
        at_merger, at_nodes = (single(part) for part in parts)
        return Geometry(at_merger, np.float32(self.expander.mean_frequency), at_nodes)
