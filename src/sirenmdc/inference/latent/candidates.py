"""Sets of candidates for each event's latent values, drawn from its mixture.

A set is one block of a long Sobol sequence. Each block of 2^k points covers the mixture evenly, and
the mean over all the blocks is that over the whole sequence. So a random block gives an unbiased
estimate of any integral over the mixture, and a single whole number says which block it is.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import ndtri

from sirenmdc.arrays import Array, single
from sirenmdc.inference.kernels.thinning import Shifts
from sirenmdc.inference.latent.mixtures import Frames, Mixtures
from sirenmdc.inference.likelihood.samples import Coordinates, Nodes
from sirenmdc.inference.likelihood.tables import Grid
from sirenmdc.randomness import sobol
from sirenmdc.threads import spread

SEQUENCE_LENGTH = 2**18
_NODES_AT_ONCE = 2**16
_NUDGE = 1e-3
_DISTANCE_MARGIN = 0.5
"""In ln dL."""


class Components(NamedTuple):
    """The mixtures in the straightened coordinates of `Frames`, with the events first."""

    below: Array  # (event, component - 1): the running sum of the weights
    mean: Array  # (event, component, 3)
    root: Array  # (event, component, 3, 3): of the covariance


class Source(NamedTuple):
    """All that the candidates are made from."""

    frames: Frames
    components: Components
    sequence: Array  # (point, 4): a uniform number that picks the component, and three normal ones
    grid: Grid

    @classmethod
    def of(
        cls, frames: Frames, mixtures: Mixtures, shifts: Shifts, grid: Grid,
        rng: np.random.Generator,
    ) -> Source:  # fmt: skip
        axes, sizes = frames.axes.transpose(2, 0, 1)[:, None], mixtures.sizes
        mean = frames.origin.T[:, None] + (axes @ mixtures.mean.T[..., None])[..., 0]
        root = _turned(frames, mean, axes @ mixtures.root.transpose(3, 2, 0, 1), shifts)
        below = np.cumsum(np.exp(mixtures.log_weight.T), axis=1)[:, : sizes.max() - 1]
        below[np.arange(below.shape[1]) >= sizes[:, None] - 1] = 2
        sequence = sobol(rng, SEQUENCE_LENGTH, 4)[:, [1, 0, 2, 3]]
        sequence[:, 1:] = ndtri(sequence[:, 1:])
        components = Components(*map(single, (below, mean, root)))
        return cls(frames, components, single(sequence), grid)

    def take(self, events: slice) -> Source:
        frames = Frames(*(field[..., events] for field in self.frames))
        components = Components(*(field[events] for field in self.components))
        return self._replace(frames=frames, components=components)


class Candidates:
    """Sets whose sizes are powers of two. Each of some chains has a set for each event."""

    def __init__(self, source: Source, counts: Array, n_chains: int) -> None:
        self._source, self._counts, self._n_chains = source, counts, n_chains
        self._offsets, frames = np.append(0, np.cumsum(counts)), source.frames
        cuts = np.searchsorted(self._offsets, np.arange(0, self._offsets[-1], _NODES_AT_ONCE))
        self._parts = list(pairwise(np.union1d(cuts, [len(counts)])))
        # The weights are counted from that of each event's centre, to stay within a float32.
        self._log_centre = frames.unfold(*frames.origin)[3]
        each = partial(np.repeat, repeats=counts, axis=-1)
        self._of_nodes = [
            each(single(field))
            for field in (frames.ratio_scale, frames.shear, frames.prior_powers, self._log_centre)
        ]

    def pick(self, rng: np.random.Generator) -> Array:
        """Random blocks, as (chain, event), each given by the place of its first point."""
        places = rng.integers(SEQUENCE_LENGTH, size=(self._n_chains, len(self._counts)))
        return (places & -self._counts).astype(np.int32)

    def nodes(self, blocks: Array, out: Nodes | None = None) -> Nodes:
        """The candidates in these blocks, with one chain's after another's. `out` is reused."""
        if out is None:
            *logs, weight = np.empty((4, self._n_chains * self._offsets[-1]), np.float32)
            out = Nodes(
                *Coordinates(*logs), weight, self._offsets, -self._log_centre - np.log(self._counts)
            )
        tasks = [(chain, *part) for chain in range(self._n_chains) for part in self._parts]
        spread(lambda task: self._fill(out, blocks, *task), tasks)
        return out

    def adopt(self, held: Nodes, offered: Nodes, is_accepted: Array) -> None:
        """Copy the accepted sets into `held`. `is_accepted` is (chain, event)."""
        spread(partial(_copy_sets, self._offsets, is_accepted), held[:4], offered[:4])

    def _fill(self, out: Nodes, blocks: Array, chain: int, first: int, stop: int) -> None:
        source, rows = self._source, slice(self._offsets[first], self._offsets[stop])
        straight = np.empty((3, rows.stop - rows.start), np.float32)
        given = *source.components, source.sequence, blocks[chain], self._offsets
        _draw(*given, first, stop, straight)
        scale, shear, powers, log_centre = (field[..., rows] for field in self._of_nodes)
        frames = source.frames._replace(ratio_scale=scale, shear=shear, prior_powers=powers)
        *masses, log_distance, log_prior = frames.unfold(*straight)

        columns = [column.reshape(self._n_chains, -1)[chain, rows] for column in out[:4]]
        columns[0][:], columns[1][:] = masses
        # The tables end well past every sample and injection. Beyond, the rate is taken as zero.
        np.clip(log_distance, source.grid.low, source.grid.high, out=columns[2])
        np.multiply(np.exp(log_centre - log_prior), columns[2] == log_distance, out=columns[3])


def past_the_samples(grid: Grid, full: Grid) -> Grid:
    """A grid whose distances reach past those of the full sums, as the mixtures' tails do."""
    return grid._replace(low=full.low - _DISTANCE_MARGIN, high=full.high + _DISTANCE_MARGIN)


def _turned(frames: Frames, mean: Array, root: Array, shifts: Shifts) -> Array:
    """Other roots of the same covariances, whose first axes change the source-frame m1, and m2.

    The rate is sharpest in those, and a block is evenest along its first axes.
    """
    nudged = mean[..., None] + _NUDGE * np.concatenate([0 * mean[..., None], root], axis=-1)
    each_event = Frames(*(field[..., None, None] for field in frames))
    *masses, log_distance, _ = each_event.unfold(*np.moveaxis(nudged, 2, 0))
    knots = shifts.start + np.arange(len(shifts.values)) / shifts.scale
    source: Array = np.stack(masses, axis=-1) - np.expand_dims(
        np.interp(log_distance, knots, shifts.values), -1
    )
    return root @ np.linalg.qr(source[..., 1:, :] - source[..., :1, :], "complete").Q


@njit(cache=True, nogil=True)
def _draw(
    below: Array, mean: Array, root: Array, sequence: Array, blocks: Array, offsets: Array,
    first: int, stop: int, out: Array,
) -> None:  # fmt: skip
    """Fill `out`, as (3, node), with the straightened coordinates of these events' candidates."""
    node = 0
    for event in range(first, stop):
        for point in range(blocks[event], blocks[event] + offsets[event + 1] - offsets[event]):
            part = 0
            for k in range(below.shape[1]):
                part += sequence[point, 0] > below[event, k]
            for i in range(3):
                value = mean[event, part, i]
                for j in range(3):
                    value += root[event, part, i, j] * sequence[point, 1 + j]
                out[i, node] = value
            node += 1


@njit(cache=True, nogil=True)
def _copy_sets(offsets: Array, is_accepted: Array, held: Array, offered: Array) -> None:
    for chain in range(len(is_accepted)):
        start = chain * offsets[-1]
        for event in np.flatnonzero(is_accepted[chain]):
            for node in range(start + offsets[event], start + offsets[event + 1]):
                held[np.uint64(node)] = offered[np.uint64(node)]
