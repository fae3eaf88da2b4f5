"""Coordinates in which a posterior with smoothness priors is nearly the same at every scale.

Where the data say little, a vector's spread is proportional to its scale, and the two make a funnel
that no step size suits (Neal 2003). Dividing by the scale mends that, but makes another funnel
wherever the data are strong (Papaspiliopoulos, Roberts and Skold 2007). A spline has both kinds of
direction. So the other parameters y are whitened by the Gaussian that the events and the prior make
together at the scales s (Kleppe 2019):

    P(s) = A + diag(exp(-2 s)) = L L^T,    y = P^-1 b + L^-T w.

Here y holds each smooth vector, whitened by its prior at unit scale, and then the probits of the
ordinary parameters. The likelihood is about exp(b.y - y.A y / 2). The change from y to w is exact,
with its Jacobian, so a poor A or b only slows the chains. A spline in mass enters y as it is before
it slides with the cosmology (`sliding.py`), and all of y as it is before it is bent (`bending.py`).
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dtrtri
from scipy.special import softmax

from sirenmdc.arrays import Array
from sirenmdc.inference.bending import Bend
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.search import events_information
from sirenmdc.inference.sliding import Slide
from sirenmdc.inference.target import Target

_INFORMATION_DRAWS, _GRADIENT_DRAWS, _SCALE_DRAWS = 6, 64, 256
_LONGEST_STEP = 0.1


class Gaussian(NamedTuple):
    """The Gaussian of y at one set of scales."""

    inverse_root: Array  # L^-1
    mean: Array
    prior_precision: Array  # exp(-2 s) for each element of a smooth vector

    @property
    def log_volume(self) -> float:
        """ln of the determinant of the map from w to y."""
        return float(np.log(np.diag(self.inverse_root)).sum())


class Whitened:
    """A row of these coordinates is w, and then the probits of the scales that are free."""

    def __init__(
        self, target: Target, information: Array, linear: Array, slides: Sequence[Slide] = (),
        typical: Array | None = None,
    ) -> None:  # fmt: skip
        """`information` is A, and `linear` is b. The bend is taken at the `typical` position."""
        self._target, self._prior, self._vectors = target, target.prior, target.prior.smoothness
        self._information, self._linear, self.slides = information, linear, slides
        sampled, vectors = self._prior.sampled, self._vectors
        self._columns = np.concatenate([one.columns for one in vectors])
        self._scale_columns = np.array([one.scale_column for one in vectors for _ in one.columns])
        self._root = block_diag(*(one.root for one in vectors))
        self._mean = np.concatenate([one.mean for one in vectors])

        # Which of a position's coordinates are elements, scales, or neither.
        self._elements = np.searchsorted(sampled, self._columns)
        self._scales = np.flatnonzero(np.isin(sampled, self._scale_columns))
        ordinary = np.setdiff1d(np.arange(len(sampled)), np.r_[self._elements, self._scales])
        self._others = np.r_[ordinary, self._scales]
        self._size = len(sampled) - len(self._scales)
        self._is_scale_of = self._scale_columns[:, None] == sampled[self._scales]

        self._bend = Bend(np.arange(0), np.zeros(0), np.zeros((0, len(sampled))))
        if typical is not None:
            (row,) = self._plain(typical[None])
            (gaussian,) = self._gaussians(row[None])
            covariance = gaussian.inverse_root.T @ gaussian.inverse_root
            self._bend = Bend.of(row, covariance, np.arange(len(self._elements), self._size))

    @classmethod
    def among(cls, draws: Array, target: Target, run: Run) -> Whitened:
        """With the A and b that suit some rough draws of the posterior."""
        points = target.prior.points(draws[:: -(-len(draws) // _GRADIENT_DRAWS)])
        slides = [
            Slide.among(points, one, target.likelihood)
            for one in target.prior.smoothness
            if one.mass_slopes is not None
        ]
        unfitted = cls(target, np.empty(0), np.empty(0), slides)
        fitted = run.once(lambda rng: unfitted._fit(draws, rng))
        return cls(
            target, fitted["information"], fitted["linear"], slides, np.median(draws, axis=0)
        )

    def following(self, target: Target) -> Whitened:
        """The same coordinates, with the density of another target under the same prior."""
        other = copy(self)
        other._target = target
        return other

    def probit(self, position: Array) -> Array:
        """These coordinates, for rows of positions."""
        rows = self._bend.straight(self._plain(position))
        for row, gaussian in zip(rows, self._gaussians(rows), strict=True):
            offset = row[: self._size] - gaussian.mean
            row[: self._size] = np.linalg.solve(gaussian.inverse_root.T, offset)
        return rows

    def position(self, probit: Array) -> Array:
        """The inverse of `probit`, with any leading axes."""
        rows = probit.reshape(-1, probit.shape[-1])
        straight = np.array(list(map(self._colour, rows, self._gaussians(rows), strict=True)))
        return self._position(self._bend.bent(straight))[0].reshape(probit.shape)

    def log_density(self, white: Array) -> tuple[Array, Array]:
        """The log posterior per unit of these coordinates, less a constant, and its gradient."""
        gaussians, size = list(self._gaussians(white)), self._size
        straight = np.array(list(map(self._colour, white, gaussians, strict=True)))
        value, gradient, scale_stretch = self._in_plain(self._bend.bent(straight))
        gradient = self._bend.pull_back(straight, gradient)
        for row, gaussian in enumerate(gaussians):
            slope = gaussian.inverse_root @ gradient[row, :size]
            by_log_scale = _slope_in_log_scales(gaussian, white[row, :size], slope)
            value[row] += gaussian.log_volume
            gradient[row, :size] = slope
            gradient[row, size:] += by_log_scale @ self._is_scale_of * scale_stretch[row]
        return value, np.nan_to_num(gradient)

    def with_likely_scales(self, position: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """These coordinates of some positions, with new scales; and a guess at their covariance.

        The scales are drawn from their marginal posterior in the Gaussian approximation.
        """
        white, size = self.probit(position), self._size
        tried = self._plain(self._prior.draw(_SCALE_DRAWS, rng))
        weights = softmax([
            one.mean @ self._linear / 2 + one.log_volume + np.log(one.prior_precision).sum() / 2
            for one in self._gaussians(tried)
        ])  # fmt: skip
        scales = tried[:, size:]
        white[:, size:] = scales[rng.choice(len(scales), len(white), p=weights)]
        variance = weights @ (scales - weights @ scales) ** 2 + 0.01
        return white, np.diag(np.r_[np.ones(size), variance])

    def _fit(self, draws: Array, rng: np.random.Generator) -> State:
        """A is the events' mean information at some draws, and b follows from the gradient."""
        plain, size, count = self._plain(draws), self._size, len(self._elements)
        covariance = np.atleast_2d(np.cov(plain[:, :size].T)) + 1e-12 * np.eye(size)
        steps = np.minimum(0.5 / np.sqrt(np.diag(np.linalg.inv(covariance))), _LONGEST_STEP)
        moves = np.eye(size + 1, plain.shape[1], -1) * np.r_[0, steps][:, None]
        information, ordinary = np.zeros((size, size)), np.arange(count, size)
        for centre in rng.choice(plain, _INFORMATION_DRAWS):
            position = self._position(centre + moves)[0]
            information += events_information(self._target, position, steps)
            stretch = self._prior.box.stretch(self._prior.box.probit(position[0]))
            of_prior = 1 + stretch**2 * np.diag(self._prior.information(position[0]))
            information[ordinary, ordinary] += of_prior[self._others[: size - count]]
        information /= _INFORMATION_DRAWS
        if self.slides:
            information = self._without_cutoff(information)

        # The gradient of ln L is b - A y. In an ordinary parameter its mean is zero.
        some = plain[rng.permutation(len(plain))[:_GRADIENT_DRAWS]]
        of_prior = -some[:, :count] * self._prior_precision(some)
        of_events = self._in_plain(some)[1][:, :count] - of_prior
        linear = information @ some[:, :size].mean(axis=0)
        linear[:count] += of_events.mean(axis=0)
        return {"information": information, "linear": linear}

    def _without_cutoff(self, information: Array) -> Array:
        """Return the information with m_high integrated out of the rest, and on its own.

        On its plateau m_high lies tens of deviations from its peak (`cutoff_jumps.py`). Whatever
        was whitened against it would be thrown as far.
        """
        if (cutoff := self._prior.axis("m_high")) is None:
            return information
        axis = [*self._elements, *self._others].index(cutoff)
        column = information[axis]
        rest = information - np.outer(column, column) / column[axis]
        rest[axis, axis] = column[axis]
        return rest

    def _plain(self, position: Array) -> Array:
        """Rows of y, each followed by the probits of the free scales."""
        points = self._prior.points(position)
        for slide in self.slides:
            points = slide.moved(points, slide.matrices(-slide.at(points)[0]))
        offsets = points[:, self._columns] - self._mean
        probit = self._prior.box.probit(position)[:, self._others]
        return np.hstack([np.linalg.solve(self._root, offsets.T).T, probit])

    def _position(self, plain: Array) -> tuple[Array, list[tuple[Array, Array, Array]]]:
        """The inverse of `_plain`; and each slide's shifts, their gradients, and its matrices.

        An element that would leave its box stays at the edge.
        """
        prior, slid = self._prior, []
        position = prior.box.position(self._probits(plain))
        points = prior.points(position)
        points[:, self._columns] = self._mean + plain[:, : len(self._columns)] @ self._root.T
        for slide in self.slides:
            shifts, gradients = map(np.nan_to_num, slide.at(prior.points(prior.positions(points))))
            slid.append((shifts, gradients, matrices := slide.matrices(shifts)))
            points = slide.moved(points, matrices)
        position[:, self._elements] = prior.positions(points)[:, self._elements]
        return position, slid

    def _probits(self, plain: Array) -> Array:
        """The probits in the order of a position's coordinates, with zero for each element."""
        probit = np.zeros(plain.shape)
        probit[:, self._others] = plain[:, len(self._elements) :]
        return probit

    def _in_plain(self, plain: Array) -> tuple[Array, Array, Array]:
        """The log posterior per unit of `_plain`, its gradient, and d ln(scale) / d probit."""
        prior, elements = self._prior, self._elements
        (position, slid), probit = self._position(plain), self._probits(plain)
        value, slope, _ = self._target.evaluate(position, gradient=True)
        value = value + prior.log_density_inside(position) - np.sum(probit**2, axis=1) / 2
        value -= position[:, elements].sum(axis=1)
        is_at_edge = (position <= prior.box.low) | (position >= prior.box.high)
        value[is_at_edge[:, elements].any(axis=1)] = -np.inf

        # From here the slope is in the hyperparameters' values.
        slope = np.nan_to_num(slope + prior.gradient(position))
        slope[:, elements] -= 1
        slope, points = slope * np.exp(-position), prior.points(position)
        for slide, (shifts, gradients, matrices) in zip(self.slides, slid, strict=True):
            _, columns, _, mean, _, slopes = slide.vector
            axes = np.searchsorted(prior.sampled, columns)
            by_shift = np.sum(slope[:, axes] * ((points[:, columns] - mean) @ slopes.T), axis=1)
            value += shifts * np.trace(slopes)
            slope += (by_shift + np.trace(slopes))[:, None] * gradients[:, prior.sampled]
            slope[:, axes] = np.einsum("ri,rij->rj", slope[:, axes], matrices)

        stretch = np.exp(position) * prior.box.stretch(probit)
        of_others = (slope * stretch - probit)[:, self._others]
        gradient = np.hstack([slope[:, elements] @ self._root, of_others])
        return value, gradient, stretch[:, self._scales]

    def _prior_precision(self, rows: Array) -> Array:
        """exp(-2 s) for each element, from rows that end in the probits of the scales."""
        probit = np.zeros(rows.shape)
        probit[:, self._scales] = rows[:, self._size :]
        points = self._prior.points(self._prior.box.position(probit))
        return np.exp(-2 * points[:, self._scale_columns])

    def _gaussians(self, rows: Array) -> Iterator[Gaussian]:
        """The Gaussian at the scales of each row."""
        diagonal = np.diag_indices(len(self._columns))
        for of_prior in self._prior_precision(rows):
            precision = self._information.copy()
            precision[diagonal] += of_prior
            inverse_root = dtrtri(np.linalg.cholesky(precision), lower=True)[0]
            yield Gaussian(inverse_root, inverse_root.T @ (inverse_root @ self._linear), of_prior)

    def _colour(self, white: Array, gaussian: Gaussian) -> Array:
        """From one row of these coordinates to one of `_plain`, before it is bent."""
        y = gaussian.mean + white[: self._size] @ gaussian.inverse_root
        return np.concatenate([y, white[self._size :]])


def _slope_in_log_scales(gaussian: Gaussian, white: Array, slope: Array) -> Array:
    """What the map's own change adds to the gradient, for the log scale of each element alone.

    `slope` is the gradient in w. The mean moves by -P^-1 dP P^-1 b, and L^-1 by -F L^-1, where F is
    the lower triangle of L^-1 dP L^-T with its diagonal halved (Murray 2016).
    """
    count = len(gaussian.prior_precision)
    columns = gaussian.inverse_root[:, :count]
    terms = columns * slope[:, None]
    of_mean = terms.sum(axis=0) * gaussian.mean[:count]
    of_root = white @ (columns * (np.cumsum(terms, axis=0) - terms / 2))
    of_volume = (columns**2).sum(axis=0) / 2
    return 2 * gaussian.prior_precision * (of_mean + of_root + of_volume)
