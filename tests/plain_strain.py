"""The strain's likelihood as a plain sum over a fine grid, with none of the product's reduction."""

import numpy as np

from sirenmdc.arrays import in_batches
from sirenmdc.detector import waveform
from sirenmdc.detector.source import DAY_S, component_masses, time_to_merger, with_nuisance
from sirenmdc.simulate.strain.basis import MODE, splines
from sirenmdc.simulate.strain.reduction import Reduced, reduced_data, strain_norm, true_ratios
from sirenmdc.simulate.strain.sites import EDGES


def random_source(chirp_mass, snr, sites, rng):
    """With random angles and spins, a mass ratio of up to 4, and the distance for the S/N."""
    masses = component_masses(np.array([chirp_mass]), rng.uniform(0, 0.6))
    source = with_nuisance(*masses, np.ones(1), rng.random((1, 8)))
    return source._replace(luminosity_distance=np.array([strain_norm(source, sites) / snr]))


def fine_edges(basis):
    """Cells that resolve the fastest beat between modes, over the whole of the data's band."""
    f = np.geomspace(EDGES[0], EDGES[len(basis.splines)], 4000)
    longest = time_to_merger(basis.reference.log_chirp_mass, f / 2)
    count = np.r_[0, np.cumsum(np.diff(f) * (1.3 * longest + 600 / f)[1:])]
    return np.interp(np.linspace(0, count[-1], int(count[-1])), count, f)


def complex_modes(frequency, row):
    rows = np.resize(frequency, (-(-len(frequency) // 128), 128))
    parts = in_batches(lambda f: waveform.modes(f, np.tile(row, (len(f), 1))), rows, waveform.BATCH)
    return np.hstack(list(parts))[:, : len(frequency)]


def strain(source, network, frequency, start):
    """(interferometer, frequency), on a clock that reads 0 at the sidereal time `start`."""
    m = waveform.MODES[:, 1:]
    h_lm = complex_modes(frequency, [*source[:2], source.chi_1, source.chi_2])
    h_lm = h_lm * np.exp(1j * m * source.phase) / source.luminosity_distance
    plus, cross = (part[:, None] for part in waveform.harmonics(source.iota))
    when = source.tcoal - time_to_merger(np.log(source.chirp_mass), 2 * frequency / m) / DAY_S
    strains = []
    for one in network:
        f_plus, f_cross, delay = one.response(source.theta, source.phi, source.psi, when)
        shift = np.exp(-2j * np.pi * frequency * ((source.tcoal - start) * DAY_S + delay))
        strains.append(np.sum((f_plus * plus - 1j * f_cross * cross) * h_lm * shift, axis=0))
    return np.array(strains)


def with_noise(basis, source, frequency, weighted_noise):
    """Reduce a source's signal plus a given noise, which is times 4 df / S."""
    h_lm = complex_modes(frequency, basis.reference.intrinsic[0])
    delay = np.exp(2j * np.pi * frequency * basis.reference.arrival[:, None])
    products = sum(
        (weighted_noise * delay)[:, part]
        @ (h_lm[:, part][MODE].conj().T * splines(basis.nodes, frequency[part]))
        for part in np.array_split(np.arange(len(frequency)), 1 + len(frequency) // 30_000)
    )
    return Reduced(basis, reduced_data(basis, source, products))


def reduced_log_likelihood(reduced, samples):
    whitened = reduced.basis.whiten(true_ratios(reduced.basis, samples))
    return -np.sum(abs(whitened - reduced.data) ** 2, axis=(1, 2)) / 2


class FineData:
    """One source's strain with noise on the fine grid, and the same data reduced."""

    def __init__(self, basis, source, network, rng):
        edges = fine_edges(basis)
        self.frequency, self.network = np.sqrt(edges[1:] * edges[:-1]), network
        self.start = basis.reference.tcoal
        self.weights = np.array([one.noise.weights(edges) for one in network])
        white = rng.standard_normal((*self.weights.shape, 2)) @ [1, 1j]
        self.whitened = self._whitened(source.take(0)) + white
        self.reduced = with_noise(basis, source, self.frequency, white * np.sqrt(self.weights))

    def log_likelihood(self, samples):
        rows = map(samples.take, range(len(samples.phase)))
        return np.array([-np.sum(abs(self.whitened - self._whitened(s)) ** 2) / 2 for s in rows])

    def _whitened(self, source):
        return np.sqrt(self.weights) * strain(source, self.network, self.frequency, self.start)
