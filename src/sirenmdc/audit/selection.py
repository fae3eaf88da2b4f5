"""What the injections say: the gradient of the expected count, and the cost of the fast S/N."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sirenmdc.arrays import Array
from sirenmdc.audit.scores import Audited
from sirenmdc.audit.universe import within_reach
from sirenmdc.detector import downtime
from sirenmdc.detector.backends import Engine
from sirenmdc.io.catalogs import Draws, Injections
from sirenmdc.randomness import generator
from sirenmdc.simulate.injections import Campaign

_CHUNK = 2**17


class ScoreSum(NamedTuple):
    """A sum of independent terms, and its covariance."""

    total: Array
    covariance: Array

    @classmethod
    def of(cls, terms: Array) -> ScoreSum:
        return cls(terms.sum(axis=0), terms.T @ terms)

    def plus(self, other: ScoreSum, factor: float = 1.0) -> ScoreSum:
        return ScoreSum(
            self.total + factor * other.total, self.covariance + factor**2 * other.covariance
        )


NOTHING = ScoreSum(0.0, 0.0)


def yearly_gradient(truth: Audited, injections: Injections) -> ScoreSum:
    """Of the expected count in one year."""
    result = NOTHING
    for start in range(0, len(injections.found.log_density), _CHUNK):
        found = Draws(*(x[start : start + _CHUNK].astype(float) for x in injections.found))
        terms = _weighted_scores(truth, found)
        result = result.plus(ScoreSum.of(terms), 1 / injections.total_generated)
    return result


def fast_snr_error(
    truth: Audited,
    campaign: Campaign,
    engine: Engine,
    cut: float,
    n_blocks: int,
    planted: float = 0.0,
) -> ScoreSum:
    """What the surrogate adds to a year's score, against full waveforms on the same injections.

    Detection probabilities are compared, not counts. `planted` is a fault: an error in the fast
    S/N that goes from -planted for light binaries to +planted for heavy ones.
    """
    result, blocks = NOTHING, campaign.blocks()[:n_blocks]
    count = 0
    for block in blocks:
        sources, _, heard = campaign.sources(block)
        count += len(sources.phase)
        fast = campaign.fast_snr(sources, heard)
        fast *= 1 + planted * np.tanh(np.log(sources.total_mass / 80))
        # Far from the cut both probabilities are 0 or both are 1, so few there get a waveform.
        chance = np.maximum(1 / (1 + ((fast - cut) / (2 + 0.02 * cut)) ** 4), 0.05)
        chance *= within_reach(fast, cut) & (0.75 * fast < cut + 5)
        tried = generator(campaign.seed, "fast S/N", int(block)).random(len(fast)) < chance
        sources = sources.take(tried)
        draws = Draws(*sources.coordinates, np.log(campaign.density(*sources.coordinates)))
        exact = engine.snr(sources, downtime.take(heard, tried))
        missed = (ndtr(exact - cut) - ndtr(fast[tried] - cut)) / chance[tried]
        terms = _weighted_scores(truth, draws, missed)
        result = result.plus(ScoreSum.of(terms))
    return NOTHING.plus(result, 1 / count)


def _weighted_scores(truth: Audited, injections: Draws, factor: Array = 1.0) -> Array:
    """Each one's gradient of the rate over its density, times a factor. Zeros are left out."""
    injections = truth.at_true_distances(injections)
    coordinates = np.column_stack(injections.coordinates)
    weight = factor * np.exp(-injections.log_density) * truth.rate(coordinates)
    return weight[weight != 0, None] * truth.scores(coordinates[weight != 0])
