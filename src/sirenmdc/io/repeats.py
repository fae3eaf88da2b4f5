"""Find one event that a catalogue holds twice, under two names.

A repeat is told in one of two ways.

1. The two share samples, as a copy does, in whatever order and however it was thinned.
2. They are independent draws from one posterior. Their means and covariances then agree to within
   the noise of the samples. In a crowded catalogue distinct events can agree as well, so a pair
   counts only if it is closer than chance would bring any two events of that catalogue.

Each way first screens the catalogue cheaply, and then judges a few pairs on all their samples.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array

Reader = Callable[[int, int], Sequence[Array]]
"""From the first event and one past the last, to their detector-frame masses and distances."""

FALSE_ALARM = 1e-3
"""The most often that a catalogue of distinct events is refused, were all its posteriors of one
shape. Real posteriors differ in shape too, which makes a false alarm far rarer still."""
_BLOCK = 2**19
_SCREENED_SAMPLES = 128
_MOST_FINGERPRINTS = 2 * 10**7
_MOST_PAIRS = 40
_WINDOW = 24
_NEIGHBOURS = 16
_FEWEST_SAMPLES = 20


class Repeat(NamedTuple):
    first: int
    second: int
    evidence: str


def find_repeat(
    offsets: Array, read: Reader, names: Sequence[str], snr: Array | None = None
) -> Repeat | None:
    """Return two events that are one, if there are any. Event i has `offsets[i:i + 2]` for rows."""
    if len(offsets) < 3:
        return None
    # Samples that are not positive numbers are refused elsewhere, with their own message.
    with np.errstate(all="ignore"):
        screen = _Screen.of(offsets, read)
        if not np.isfinite(screen.means).all():
            return None
        for first, second in screen.sharing_samples():
            if shared := _shared_samples(*(_samples(read, i) for i in (first, second))):
                return Repeat(first, second, f"they share {shared} samples")
        # Each pair comes with the number of pairs that had the same chance to be so close.
        labelled, every = _with_one_label(names, snr), len(names) * (len(names) - 1) / 2
        pairs = [(*pair, max(len(labelled) - 1, 0.01)) for pair in labelled if screen.agree(*pair)]
        pairs += [(first, second, every) for first, second in screen.closest()]
        for first, second, trials in pairs:
            both = (np.log(_samples(read, i), dtype=float) for i in (first, second))
            difference = _Difference.of(*map(_coordinates, both))
            if difference and trials * difference.chance(screen.means, first) < FALSE_ALARM:
                return Repeat(first, second, "their samples are draws from one posterior")
    return None


def _samples(read: Reader, event: int) -> Array:
    return np.array(read(event, event + 1), np.float32)


def _coordinates(logs: Array) -> Array:
    """Turn ln(m1, m2, dL) into ln(chirp mass, q, dL), in which a posterior is nearly straight."""
    log_ratio = logs[1] - logs[0]
    log_chirp_mass = logs[0] + 0.6 * log_ratio - 0.2 * np.log1p(np.exp(log_ratio))
    return np.array([log_chirp_mass, log_ratio, logs[2]])


class _Screen(NamedTuple):
    """What one pass over the samples keeps of each event."""

    means: Array  # (event, 3), of a few of its samples in `_coordinates`
    variances: Array  # of those means
    fingerprints: Array  # the bits of m1 and dL, for the samples whose m1 has a low hash
    owners: Array  # the event of each fingerprint

    @classmethod
    def of(cls, offsets: Array, read: Reader) -> _Screen:
        """A sample is fingerprinted or not by its value alone, so every copy of it is too."""
        counts = np.diff(offsets)
        share = min(max(16 / counts.min(), 1 / 64), _MOST_FINGERPRINTS / offsets[-1], 1)
        highest_hash = np.uint32(share * (2**32 - 1))
        cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _BLOCK))
        parts = []
        for first, stop in pairwise(np.unique([*cuts, len(counts)])):
            columns = [np.asarray(column, np.float32) for column in read(first, stop)]
            starts, sizes = offsets[first:stop] - offsets[first], counts[first:stop]
            mass, _, distance = (column.view(np.uint32) for column in columns)
            # Multiplying by 2^32 over the golden ratio is Knuth's hash.
            rows = np.flatnonzero(mass * np.uint32(2654435761) <= highest_hash)
            fingerprints = mass[rows].astype(np.uint64) << np.uint64(32) | distance[rows]
            owners = np.arange(first, stop, dtype=np.int32)
            owners = owners.repeat(np.diff(np.searchsorted(rows, starts), append=len(rows)))
            steps = sizes[:, None] * np.arange(_SCREENED_SAMPLES) // _SCREENED_SAMPLES
            few = _coordinates(np.log([column[starts[:, None] + steps] for column in columns]))
            variances = few.var(axis=2) / np.minimum(sizes, _SCREENED_SAMPLES)
            parts.append((few.mean(axis=2, dtype=float).T, variances.T, fingerprints, owners))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def sharing_samples(self) -> list[list[int]]:
        """Return the pairs of events that have fingerprints in common, those with most first."""
        ordered = np.sort(self.fingerprints)
        repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        # A table of the low bits spares most fingerprints a search among the repeated ones.
        table, low_bits = np.zeros(2**20, bool), np.uint64(2**20 - 1)
        table[repeated & low_bits] = True
        rows = np.flatnonzero(table[self.fingerprints & low_bits])
        rows = rows[np.argsort(self.fingerprints[rows], kind="stable")]
        owners, is_shared = self.owners[rows], np.diff(self.fingerprints[rows]) == 0
        pairs = np.column_stack([owners[:-1], owners[1:]])[is_shared & (np.diff(owners) != 0)]
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        return pairs[np.argsort(-counts)[:_MOST_PAIRS]].tolist()

    def closest(self) -> list[list[int]]:
        """Return the pairs whose means agree within their noise, the best measured first."""
        order, found = np.argsort(self.means[:, 0]), []
        for step in range(1, min(_WINDOW + 1, len(order))):
            first, second = order[:-step], order[step:]
            variances = self.variances[first] + self.variances[second]
            chi_square = np.sum((self.means[first] - self.means[second]) ** 2 / variances, axis=1)
            volumes = np.sqrt(variances.prod(axis=1) * (3 + chi_square) ** 3)
            found.append(np.column_stack([first, second, volumes])[chi_square < 25])
        pairs = np.vstack(found)
        return np.sort(pairs[np.argsort(pairs[:, 2])[:_MOST_PAIRS], :2].astype(int)).tolist()

    def agree(self, first: int, second: int) -> bool:
        """Say whether two events' means are near enough to be worth reading all their samples."""
        gaps = (self.means[first] - self.means[second]) ** 2
        return bool(np.sum(gaps / (self.variances[first] + self.variances[second])) < 40)


def _with_one_label(names: Sequence[str], snr: Array | None) -> list[tuple[int, int]]:
    """Return the pairs of events that have one date in their names, or exactly one S/N.

    A rounded S/N says nothing, and nor does a label that more than two events have.
    """
    groups = defaultdict[object, list[int]](list)
    for event, name in enumerate(names):
        if date := re.search(r"GW(\d{6})", name):
            groups[date[1]].append(event)
        if snr is not None and abs(1000 * snr[event] % 1 - 0.5) < 0.48:
            groups[snr[event]].append(event)
    return [(group[0], group[1]) for group in groups.values() if len(group) == 2]


def _shared_samples(one: Array, other: Array) -> int:
    """Count the distinct samples that two events share, or give 0 if chance explains them.

    Samples that were rounded to a few digits coincide now and then, but far more often in their
    masses alone than in their distances too. Events that were resampled from one pool share
    samples, but neither holds nearly all of the other's, and their posteriors differ.
    """
    matches = []
    for columns in 2, 3:
        (ours, our_counts), (theirs, their_counts) = (
            np.unique(x[:columns].T.copy().view(f"V{4 * columns}"), return_counts=True)
            for x in (one, other)
        )
        shared, here, there = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
        matches.append(our_counts[here] @ their_counts[there])
    if len(shared) == len(ours) == len(theirs):
        return len(shared)
    if len(shared) < 3 or matches[1] < matches[0] / 2:
        return 0
    is_inside = len(shared) > 0.9 * min(len(ours), len(theirs))
    both = (_coordinates(np.log(x, dtype=float)) for x in (one, other))
    return len(shared) if is_inside or _Difference.of(*both) else 0


class _Difference(NamedTuple):
    """The difference between the means of two sets of samples that may be of one posterior."""

    chi_square: float  # with three degrees of freedom, if they are
    noise: Array  # the covariance of that difference
    posterior: Array  # the covariance of the samples

    @classmethod
    def of(cls, one: Array, other: Array) -> _Difference | None:
        """From (3, sample) arrays. It is None if their means or their covariances differ.

        The test is Hotelling's, on the coordinates and their products. Sets from one posterior
        fail it a few times in a thousand.
        """
        sizes, both = (one.shape[1], other.shape[1]), np.hstack([one, other])
        if min(sizes) < _FEWEST_SAMPLES or not np.all(both.std(axis=1) > 1e-7):
            return None
        posterior, scale = np.cov(both), 1 / sizes[0] + 1 / sizes[1]
        standard = (both - both.mean(axis=1, keepdims=True)) / both.std(axis=1, keepdims=True)
        rows, columns = np.triu_indices(3)
        moments = np.vstack([standard, standard[rows] * standard[columns]])
        gap = moments[:, : sizes[0]].mean(axis=1) - moments[:, sizes[0] :].mean(axis=1)
        noise = scale * np.cov(moments)
        of_all, of_means = (gap[:n] @ np.linalg.pinv(noise[:n, :n]) @ gap[:n] for n in (9, 3))
        # Means that agree by luck, far better than the other moments do, are given no credit.
        return cls(max(of_means, of_all / 3), scale * posterior, posterior) if of_all < 25 else None

    def chance(self, means: Array, event: int) -> float:
        """Estimate how often another event of the catalogue would be so close to this one.

        The chance is p V for an ellipsoid of volume V, where p is the density of events about it.
        That is taken as the peak density of a Gaussian through its nearest neighbours' means. In a
        catalogue too small for that, events are taken to scatter by their errors and no more.
        """
        distances = np.sum(((means - means[event]) / means.std(axis=0)) ** 2, axis=1)
        nearest = means[np.argsort(distances)[2 : 2 + _NEIGHBOURS]]
        scatter = np.cov(nearest.T) if len(nearest) >= 6 else self.posterior
        # V is 4 pi / 3 chi^3 |noise|^(1/2), and the peak is (2 pi)^(-3/2) |scatter|^(-1/2).
        ratio = np.linalg.det(self.noise) / np.linalg.det(scatter + self.noise)
        within = (len(nearest) + 1) * 0.266 * np.sqrt(ratio * self.chi_square**3)
        return float(within / (len(means) - 1))
