"""A smooth density for each event: a Gaussian mixture, its size chosen by BIC.

The study's coordinates are (ln Mc_det, logit q, ln dL). In those a light binary's posterior is a
thin, bent sheet, which takes many components and tiny steps of NUTS. Each event's are straightened:
q is raised to a power that fits its spread before the logit is taken, and the other two lose what a
line in (1 - q) / (1 + q) predicts of them. All three are then whitened.

Arrays have the events on their last axis, or on the last but one if there are many draws of each.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sirenmdc.arrays import Array, affine, namespace
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.randomness import sobol

_FIRST, _SECOND = np.triu_indices(3)
_MAX_SAMPLES, _QUICK_SAMPLES = 8192, 768
_SIZES, _STEPS, _POLISH = 4, 25, 2
_EMPTY = -1e4
"""The log weight of a component that an event does not use."""


class Frames(NamedTuple):
    """From an event's white coordinates to the detector frame."""

    ratio_scale: Array  # the deviation of ln(m1 / m2)
    origin: Array  # (3,): of the straightened logit, ln Mc_det and ln dL
    axes: Array  # (3, 3)
    shear: Array  # (2,): of ln Mc_det and ln dL
    prior_powers: Array  # (3,): the mixture's prior is m1^a m2^b dL^c

    def place(self, white: Array) -> tuple[Array, Array, Array, Array]:
        """ln m1_det, ln m2_det and ln dL, and the log of the prior there, less a constant."""
        return self.unfold(*affine(self.origin, self.axes, white))

    def unfold(
        self, logit: Array, log_chirp_mass: Array, log_distance: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The same from the straightened coordinates, before they are whitened."""
        xp = namespace(logit)
        # ln(1 + exp(logit)), written out because NumPy does not vectorise `logaddexp`.
        softplus = xp.maximum(logit, 0) + xp.log1p(xp.exp(-xp.minimum(abs(logit), 40)))
        log_ratio = self.ratio_scale * softplus
        q = xp.exp(-log_ratio)
        delta = (1 - q) / (1 + q)
        log_mass_1 = log_chirp_mass + self.shear[0] * delta + 0.2 * xp.log1p(q) + 0.6 * log_ratio
        logs = log_mass_1, log_mass_1 - log_ratio, log_distance + self.shear[1] * delta
        return *logs, sum(self.prior_powers[i] * logs[i] for i in range(3))


class Mixtures(NamedTuple):
    """In white coordinates."""

    log_weight: Array  # (component,)
    mean: Array  # (3, component)
    root: Array  # (3, 3, component): of the covariance

    @property
    def sizes(self) -> Array:
        return np.sum(self.log_weight > _EMPTY, axis=0)

    def polynomials(self) -> Array:
        """(10, component, event): each component's log density, as coefficients of `monomials`."""
        mean, root = self.mean.T, self.root.transpose(3, 2, 0, 1)
        return _polynomials(self.log_weight.T, mean, root @ root.mT).T

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(3, event, count), from one Sobol sequence under a random shift for each event."""
        n_events = self.log_weight.shape[1]
        unit = (sobol(rng, count, 4).T[:, None] + rng.random((4, n_events, 1))) % 1
        below = np.cumsum(np.exp(self.log_weight), axis=0)[:-1, :, None]
        component = np.minimum(np.sum(unit[0] > below, axis=0), self.sizes[:, None] - 1)
        index = ..., component, np.arange(n_events)[:, None]
        normal = ndtri(np.clip(unit[1:], 1e-9, 1 - 1e-9))
        return np.array(affine(self.mean[index], self.root[index], normal), np.float32)


def monomials(white: Array) -> list[Array]:
    pairs = zip(_FIRST, _SECOND, strict=True)
    return [
        namespace(white[0]).ones_like(white[0]),
        *white,
        *(white[i] * white[j] for i, j in pairs),
    ]


def fit_mixtures(events: Nodes, chosen: Array, effort: int) -> tuple[Frames, Mixtures]:
    """For a few events, whose samples are sorted along the curve.

    An effort above 1 allows more components and more steps of EM, and lightens BIC's penalty.
    """
    max_size, steps = _SIZES * effort, _STEPS * effort
    counts = np.diff(events.offsets)[chosen, None]
    used = np.minimum(counts, _MAX_SAMPLES)
    rows = events.offsets[chosen, None] + np.arange(used.max()) % used * counts // used
    *logs, weight = (column[rows].astype(float) for column in (*events.coordinates, events.weight))
    frames, white, weight = _straighten(np.stack(logs, 1), weight, np.arange(used.max()) < used)
    terms = np.stack(monomials(white.swapaxes(0, 1).astype(np.float32)), axis=1)
    weight = weight.astype(np.float32)
    effective = 1 / np.sum(weight**2, axis=1)
    # Evenly spaced along the curve, a few samples stand well for all.
    few = np.arange(min(_QUICK_SAMPLES, used.max())) * used // min(_QUICK_SAMPLES, used.max())
    quick = np.take_along_axis(terms, few[:, None], 2), np.take_along_axis(weight, few, 1)

    log_weight, mean = (
        np.full((len(chosen), max_size), _EMPTY),
        np.zeros((len(chosen), max_size, 3)),
    )
    covariance = np.tile(np.eye(3), (len(chosen), max_size, 1, 1))
    best, growing = np.full(len(chosen), np.inf), np.arange(len(chosen))
    for size in range(1, max_size + 1):
        some, every = (quick[0][growing], quick[1][growing]), (terms[growing], weight[growing])
        fitted = _maximise(*some, _slices(*some, size))
        for values, shares in [some] * (steps if size > 1 else 0) + [every] * _POLISH:
            responsibility, log_density = _expect(values, shares, fitted)
            fitted = _maximise(values, shares, responsibility)
        count = effective[growing]
        criterion = (10 * size - 1) * np.log(count) / effort**2 - 2 * count * log_density
        better = (criterion < best[growing]) & ((size == 1) | (count > 10 * size))
        growing = growing[better]
        best[growing] = criterion[better]
        for kept, new in zip((log_weight, mean, covariance), fitted, strict=True):
            kept[growing, :size] = new[better]
        if not len(growing):
            break
    return frames, Mixtures(
        log_weight.T, mean.T, np.linalg.cholesky(covariance).transpose(2, 3, 1, 0)
    )


def _straighten(logs: Array, weight: Array, real: Array) -> tuple[Frames, Array, Array]:
    """From (event, 3, sample): the frames, the white samples, and their weights under the frames'
    priors. The weights make up for whatever of the samples' own prior is not a power law.
    """
    log_weight, even = np.log(weight + 1e-45), real / real.sum(axis=1, keepdims=True)
    powers = -_regress(logs, log_weight[:, None], even)[..., 0]
    log_weight = np.where(real, log_weight + np.einsum("ei,eis->es", powers, logs), -np.inf)
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)

    log_ratio = logs[:, 0] - logs[:, 1]
    scale = np.sqrt(_moments(log_ratio[:, None], weight)[1][:, 0] + 1e-10)
    power = np.maximum(log_ratio / scale, 1e-4)
    delta = np.tanh(log_ratio / 2)[:, None]
    log_chirp_mass = logs[:, 0] - 0.2 * np.log1p(np.exp(-log_ratio)) - 0.6 * log_ratio
    others = np.stack([log_chirp_mass, logs[:, 2]], axis=1)
    shear = _regress(delta, others, weight)[:, 0]
    logit = power + np.log(-np.expm1(-power))
    straight = np.concatenate([logit[:, None], others - shear[..., None] * delta], axis=1)
    origin, covariance = _moments(straight, weight)
    axes = np.linalg.cholesky(covariance + 1e-12 * np.eye(3))
    white = np.linalg.inv(axes) @ (straight - origin[..., None])
    return Frames(scale[:, 0], origin.T, axes.transpose(1, 2, 0), shear.T, powers.T), white, weight


def _moments(values: Array, weight: Array) -> tuple[Array, Array]:
    mean = values @ weight[..., None]
    return mean[..., 0], (values - mean) * weight[:, None] @ (values - mean).mT


def _regress(given: Array, wanted: Array, weight: Array) -> Array:
    """(event, given, wanted) slopes. Directions thinner than float32 can resolve get none."""
    size, covariance = given.shape[1], _moments(np.hstack([given, wanted]), weight)[1]
    return np.linalg.solve(
        covariance[:, :size, :size] + 1e-9 * np.eye(size), covariance[:, :size, size:]
    )


def _slices(terms: Array, weight: Array, size: int) -> Array:
    """A first guess at the responsibilities: slices across the direction of greatest skew."""
    white = terms[:, 1:4]
    skew = white @ (weight * np.sum(white**2, axis=1))[..., None]
    rank = (skew.mT @ white).argsort().argsort() / weight.shape[1]
    # The outer slices are the thinnest, since the tails are what one Gaussian misses.
    place = np.arccos(1 - 2 * rank) / np.pi
    return (np.floor(size * place) == np.arange(size)[:, None]).astype(np.float32)


def _expect(terms: Array, weight: Array, fitted: tuple[Array, Array, Array]) -> tuple[Array, Array]:
    """The responsibilities, and the mean log density."""
    parts = _polynomials(*fitted).astype(np.float32) @ terms
    peak = parts.max(axis=1, keepdims=True)
    parts = np.exp(np.maximum(parts - peak, -40))
    total = parts.sum(axis=1, keepdims=True)
    return parts / total, np.sum(weight * (peak + np.log(total))[:, 0], axis=1, dtype=float)


def _maximise(terms: Array, weight: Array, responsibility: Array) -> tuple[Array, Array, Array]:
    sums = (responsibility * weight[:, None] @ terms.mT).astype(float)
    share = sums[..., :1] + 1e-12
    mean, covariance = sums[..., 1:4] / share, np.empty((*share.shape[:2], 3, 3))
    covariance[..., _FIRST, _SECOND] = covariance[..., _SECOND, _FIRST] = sums[..., 4:] / share
    covariance -= mean[..., None] * mean[..., None, :]
    # As if each component had a small part of a sample more, so that none collapses on a few.
    share = share / share.sum(axis=1, keepdims=True)
    pad = 1e-3 + 0.3 / (weight.shape[1] * share[..., None] + 0.3)
    return np.log(share[..., 0]), mean, (1 - pad) * covariance + pad * np.eye(3)


def _polynomials(log_weight: Array, mean: Array, covariance: Array) -> Array:
    precision = np.linalg.inv(covariance)
    linear = (precision @ mean[..., None])[..., 0]
    constant = log_weight - (np.sum(linear * mean, axis=-1) + np.linalg.slogdet(covariance)[1]) / 2
    quadratic = -precision[..., _FIRST, _SECOND] * np.where(_FIRST == _SECOND, 0.5, 1)
    return np.concatenate([constant[..., None], linear, quadratic], axis=-1)
