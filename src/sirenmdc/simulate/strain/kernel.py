"""The likelihood of many particles at once: its formulae, and the loop that runs them on a CPU.

`kernel_jax` runs the same formulae on a GPU. They share this file with the loop because numba's
cache does not see a change in another.

The coordinates follow Roulet et al. 2022 (arXiv:2207.03508). The first three describe the (2,2)
mode as the loudest interferometer hears it, so they are measured whatever the others are.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from sirenmdc.arrays import Array, namespace
from sirenmdc.detector.waveform import spin_weighted
from sirenmdc.simulate.strain.lanes import (
    WIDTH,
    cis,
    complex_of,
    conj,
    formula,
    load,
    maximum,
    modulus,
    sqrt,
    store,
)

formula(spin_weighted)


class Coordinates(NamedTuple):
    """The sampler's coordinates, with one value in each for each particle."""

    amplitude: Array  # over that of the reference's h_22 at 1 Gpc
    phase: Array  # at the mean frequency
    time: Array  # seconds after the reference's arrival
    log_chirp_mass: Array  # less the reference's
    chi_eff: Array
    delta: Array
    chi_diff: Array  # (chi_1 - chi_2) / 2
    cos_zenith: Array  # of the source, about the baseline: it sets the delay between two sites
    azimuth: Array  # about the baseline
    cos_iota: Array
    twist: Array  # the polarisation angle on the interferometer's arms; pi more is half an orbit


class Geometry(NamedTuple):
    """The interferometers, in axes about the baseline. The loudest is the first."""

    tensor: Array  # (interferometer, 5) at the merger: xx - zz, yy - zz, 2xy, 2xz, 2yz
    mean_frequency: Array  # Hz
    # At each node, as the Earth stands when the mode passes it: the five numbers of the tensor,
    # and then the phase for each unit of the direction (three), of the time, and of nothing.
    nodes: Array  # (interferometer, node, 10)


class Polynomials(NamedTuple):
    """An expansion of the waveform in the masses and spins, in the `variables` less a centre."""

    centre: Array
    scale: Array
    # Each term after the constant is an earlier one times a variable.
    factors: Array  # (term, 2): which term, and which variable
    ratios: Array  # (node, term, 2): the modulus and the argument of h_lm over the reference's
    extras: Array  # (row, term): functions that the sampler wants beside the likelihood


class Outputs(NamedTuple):
    misfit: Array  # -2 ln L
    snr_squared: Array
    response: Array  # the factor of h_22 in the loudest interferometer's strain, at 1 Gpc
    direction: Array  # (3, particle)
    extras: Array

    @classmethod
    def of(cls, rows: Array) -> Outputs:
        """Name the rows of one array that has them all, in this order."""
        return cls(rows[0], rows[1], rows[2], rows[3:6], rows[6:])


@formula
def variables(x: Coordinates) -> tuple[Array, ...]:
    """Return numbers in which the phase is nearly a polynomial, and which ignore the holes' order.

    The second is (4 eta)^(-1/4), since the post-Newtonian terms go as low powers of that.
    """
    asymmetry = 1 / sqrt(sqrt(1 - x.delta * x.delta))
    return x.log_chirp_mass, asymmetry, x.chi_eff, x.delta * x.chi_diff, x.chi_diff * x.chi_diff


def monomials(x: Coordinates, centre: Array, scale: Array, factors: Array) -> Array:
    """Return the terms of `Polynomials`, (term, particle), for arrays."""
    xp = namespace(x.delta)
    scaled = (xp.stack(variables(x)) - centre[:, None]) * scale[:, None]
    terms = [xp.ones_like(x.delta)]
    for earlier, axis in factors[1:]:
        terms.append(terms[earlier] * scaled[axis])
    return xp.stack(terms)


@formula
def sky(cos_zenith: Array, azimuth: Array) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Return the direction of the source, and X - i Y for two axes of the wave across it."""
    sin_zenith, around = sqrt(maximum(1 - cos_zenith * cos_zenith, 0)), cis(azimuth)
    direction = sin_zenith * around.real, sin_zenith * around.imag, cos_zenith
    helicity = (
        complex_of(-around.imag, -cos_zenith * around.real),
        complex_of(around.real, -cos_zenith * around.imag),
        complex_of(0 * sin_zenith, sin_zenith),
    )
    return direction, helicity


@formula
def polarisation(helicity: tuple[Array, ...], turn: Array) -> tuple[Array, ...]:
    """Return the wave's tensor, times a phase, in the order of `Geometry.tensor`."""
    x, y, z = helicity
    return turn * x * x, turn * y * y, turn * x * y, turn * x * z, turn * y * z


@formula
def pattern(tensor: Array, wave: tuple[Array, ...]) -> Array:
    """Return F+ - i Fx."""
    return (
        tensor[0] * wave[0]
        + tensor[1] * wave[1]
        + tensor[2] * wave[2]
        + tensor[3] * wave[3]
        + tensor[4] * wave[4]
    )


@formula
def orient(x: Coordinates, helicity: tuple[Array, ...], tensor: Array, frequency: Array) -> tuple:
    """Return exp(2 i psi), exp(i orbital phase) and the response, from the loudest's tensor.

    The (2,2) mode is heard as two circular polarisations, of strengths (1 + |cos iota|)^2 and
    (1 - |cos iota|)^2. The orbital phase is the one that gives their sum the phase `x.phase`.
    """
    plain = pattern(tensor, polarisation(helicity, complex_of(1 + 0 * x.twist, 0 * x.twist)))
    cos = abs(x.cos_iota) + 1e-30
    turn = (1 / modulus(plain)) * conj(plain) * cis(2 * x.twist * x.cos_iota / cos)
    weaker = ((1 - cos) / (1 + cos)) ** 2 * cis(-4 * x.twist)
    both = complex_of(1 + weaker.real, weaker.imag)
    root = complex_of(both.real + modulus(both), -both.imag)  # Its phase is minus half of theirs.
    orbit = (1 / modulus(root)) * root * cis(x.phase / 2 + np.pi * frequency * x.time - x.twist)
    strength = np.sqrt(5 / (256 * np.pi)) * (1 + cos) ** 2
    return turn, orbit, strength * modulus(plain) * modulus(both)


@formula
def mode_factors(x: Coordinates, orbit: Array, response: Array) -> tuple:
    """Return each mode's harmonics, direct and mirrored, and its factor of phase and distance.

    The modes of m = 3 go as delta, which the polynomials therefore leave out.
    """
    sin = sqrt(maximum(1 - x.cos_iota * x.cos_iota, 0))
    first = x.amplitude / (2 * np.sqrt(np.pi) * response) * orbit
    second = first * orbit
    third = x.delta * second * orbit
    factors = first, second, second, third, third, second * orbit * orbit
    return spin_weighted(x.cos_iota, sin), spin_weighted(-x.cos_iota, sin), factors


@formula
def from_power(power: Array) -> Array:
    """The (2,1) mode's modulus has a kink where it passes 0, so its polynomial is of the square."""
    return sqrt(maximum(power, 0))


@formula
def ratio(
    node: Array, wave: tuple, direction: tuple, time: Array, plus: Array, cross: Array,
    argument: Array,
) -> Array:  # fmt: skip
    """Return r at a node of an interferometer. `plus` and `cross` are the factors of F+ and Fx."""
    heard = pattern(node, wave)
    sky_phase = node[5] * direction[0] + node[6] * direction[1] + node[7] * direction[2]
    phase = argument + sky_phase + node[8] * time + node[9]
    return complex_of(heard.real * plus, heard.imag * cross) * cis(phase)


@njit(cache=True, nogil=True, error_model="numpy")
def _loop(
    points: Array, geometry: Geometry, polynomials: Polynomials, mode: Array, root: Array,
    data: Array, out: Array,
) -> None:  # fmt: skip
    """Fill the rows of `out` as `Outputs`. The number of particles is a multiple of `WIDTH`."""
    size, (n_sites, n_nodes), n_terms = points.shape[1], data.shape[:2], len(polynomials.factors)
    terms = np.ones(n_terms * WIDTH, np.float32)
    ratios = np.empty(n_sites * n_nodes * 2 * WIDTH, np.float32)
    for first in range(0, size, WIDTH):
        x = Coordinates(
            load(points, first), load(points, first + size), load(points, first + 2 * size),
            load(points, first + 3 * size), load(points, first + 4 * size),
            load(points, first + 5 * size), load(points, first + 6 * size),
            load(points, first + 7 * size), load(points, first + 8 * size),
            load(points, first + 9 * size), load(points, first + 10 * size),
        )  # fmt: skip
        values, zero = variables(x), 0 * x.delta
        for term in range(1, n_terms):
            earlier, axis = polynomials.factors[term, 0], polynomials.factors[term, 1]
            scaled = (values[axis] - polynomials.centre[axis]) * polynomials.scale[axis]
            store(terms, term * WIDTH, load(terms, earlier * WIDTH) * scaled)
        for row in range(len(polynomials.extras)):
            total = zero
            for term in range(n_terms):
                total = total + polynomials.extras[row, term] * load(terms, term * WIDTH)
            store(out, first + (6 + row) * size, total)

        direction, helicity = sky(x.cos_zenith, x.azimuth)
        turn, orbit, response = orient(x, helicity, geometry.tensor[0], geometry.mean_frequency)
        wave = polarisation(helicity, turn)
        direct, mirrored, factors = mode_factors(x, orbit, response)
        for j in range(n_nodes):
            height, argument = zero, zero
            for term in range(n_terms):
                height = height + polynomials.ratios[j, term, 0] * load(terms, term * WIDTH)
                argument = argument + polynomials.ratios[j, term, 1] * load(terms, term * WIDTH)
            m = mode[j]
            height = from_power(height) if m == 0 else height
            plus, cross = height * (direct[m] + mirrored[m]), height * (direct[m] - mirrored[m])
            for k in range(n_sites):
                node = geometry.nodes[k, j]
                r = factors[m] * ratio(node, wave, direction, x.time, plus, cross, argument)
                store(ratios, (k * n_nodes + j) * 2 * WIDTH, r.real)
                store(ratios, ((k * n_nodes + j) * 2 + 1) * WIDTH, r.imag)

        misfit, power = zero, zero
        for k in range(n_sites):
            for i in range(n_nodes):
                # Four sums, so that no product waits for the one before it.
                rr, ii, ri, ir = zero, zero, zero, zero
                for j in range(i, n_nodes):
                    real = load(ratios, (k * n_nodes + j) * 2 * WIDTH)
                    imag = load(ratios, ((k * n_nodes + j) * 2 + 1) * WIDTH)
                    place = np.uintp(j)
                    a, b = root[k, i, place].real, root[k, i, place].imag
                    rr, ii, ri, ir = rr + a * real, ii + b * imag, ri + a * imag, ir + b * real
                real, imag = rr - ii, ri + ir
                power = power + (real**2 + imag**2)
                misfit = misfit + ((real - data[k, i].real) ** 2 + (imag - data[k, i].imag) ** 2)
        store(out, first, misfit)
        store(out, first + size, power)
        store(out, first + 2 * size, response)
        for axis in range(3):
            store(out, first + (3 + axis) * size, direction[axis])


class CpuKernel(NamedTuple):
    """An event's likelihood. Every real array is float32, and every complex one complex64."""

    geometry: Geometry
    polynomials: Polynomials
    mode: Array  # of each node
    root: Array  # U
    data: Array  # y

    def __call__(self, points: Array) -> Outputs:
        """Evaluate (11, n) `Coordinates`."""
        size = points.shape[1]
        padded = np.zeros((len(points), size + -size % WIDTH), np.float32)
        padded[:, :size] = points
        out = np.empty((6 + len(self.polynomials.extras), padded.shape[1]), np.float32)
        _loop(padded, *self, out)
        return Outputs.of(out[:, :size])
