"""From a secret source to its public data: draw the noise, choose a reference, and reduce."""

from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.detector.source import DAY_S, Sources
from sirenmdc.simulate.strain import signal
from sirenmdc.simulate.strain.basis import MODE, Basis
from sirenmdc.simulate.strain.reference import (
    EXTRA_NOISE,
    Reference,
    fit_reference,
    within_light_travel,
)
from sirenmdc.simulate.strain.sites import CELLS, Sites, sky_axes


class Reduced(NamedTuple):
    """One event's public data."""

    basis: Basis
    data: Array  # y: (interferometer, node)


def strain_norm(source: Sources, sites: Sites) -> float:
    """Return the true S/N of one source, which is given as arrays of length 1."""
    strains = signal.mode_strains(source, sites, signal.in_band(source.total_mass[0]))
    return float(np.linalg.norm(signal.whitened(*strains, sites)))


def reduce_source(source: Sources, sites: Sites, rng: np.random.Generator) -> Reduced:
    """Give one source its noise, once, and reduce the data. `rng` must be secret."""
    # Noise has unit variance in each of its two parts, for each cell and each of its channels.
    noise = rng.standard_normal((len(sites.weights), len(CELLS), 5, 2)) @ [1, 1j]
    reference, merger = _search(source, sites, noise[..., 0] + EXTRA_NOISE * noise[..., 4])
    basis = Basis.of(reference, sites)
    frequency = CELLS[: len(basis.splines)]
    delay = np.exp(2j * np.pi * frequency * (reference.arrival[:, None] - merger))
    weighted = (
        noise[:, : len(frequency), :4]
        * (np.sqrt(sites.weights[:, : len(frequency)]) * delay)[..., None]
    )
    by_mode = np.einsum("kcj,cjm->kcm", weighted, basis.carriers.conj())
    noise_products = np.sum(by_mode[..., MODE] * basis.splines, axis=1)
    return Reduced(basis, reduced_data(basis, source, noise_products))


def reduced_data(basis: Basis, source: Sources, noise_products: Array) -> Array:
    """Return y from b = G r_true + the noise's inner products with the basis."""
    whitened = basis.whiten(true_ratios(basis, source))[0]
    return basis.reduce(np.einsum("kij,ki->kj", basis.root.conj(), whitened) + noise_products)


def true_ratios(basis: Basis, sources: Sources) -> Array:
    """Return the r of some sources, from their real waveforms."""
    time = ((sources.tcoal - basis.reference.tcoal + 0.5) % 1 - 0.5) * DAY_S
    factors = signal.projection(sources, basis.sites, basis.nodes, MODE, time)
    return basis.ratios(factors, *basis.waveform_ratios(signal.intrinsic(sources)))


def _search(source: Sources, sites: Sites, noise: Array) -> tuple[Reference, float]:
    """Return the reference, and the secret time of the merger on the clock that it sets."""
    frequency = signal.in_band(source.total_mass[0])
    strains, argument = signal.mode_strains(source, sites, frequency)
    data = signal.whitened(strains, argument, sites)[..., 0] + noise[:, : len(frequency)]

    # The carrier is the (2,2) mode as it would be heard if the Earth stood still at the merger.
    position = sites.turned(source.tcoal, np.eye(3))[1][:, 0]
    arrival = -position @ sky_axes(source.theta, source.phi)[0][0]
    quadrupole = strains[:, signal.QUADRUPOLE] * np.sqrt(sites.weights[:, : len(frequency)])
    phase = argument[signal.QUADRUPOLE] - 2 * np.pi * frequency * arrival[:, None]
    offset = np.angle(np.sum(abs(quadrupole) * quadrupole * np.exp(-1j * phase), axis=1))
    carrier = abs(quadrupole) * np.exp(1j * (phase + offset[:, None]))

    point, (lateness, errors) = fit_reference(
        data, carrier, argument[signal.QUADRUPOLE], np.log(source.chirp_mass[0]), sites
    )
    arrival = within_light_travel(arrival + lateness, errors, sites)
    # The clock starts at an arrival, since the time at the Earth's centre would tell of the sky.
    start = arrival @ errors**-2 / np.sum(errors**-2)
    tcoal = (source.tcoal[0] + start / DAY_S) % 1
    return Reference._make([*point, tcoal, arrival - start]), -start
