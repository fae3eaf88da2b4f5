"""What the injections say: the gradient of the expected count, and the cost of the fast S/N."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sirenmdc.arrays import Array
from sirenmdc.audit.scores import SCORED, scores
from sirenmdc.audit.universe import within_reach
from sirenmdc.detector.backends import Engine
from sirenmdc.io.catalogs import Injections
from sirenmdc.models.population import Population
from sirenmdc.randomness import generator
from sirenmdc.simulate.injections import Campaign

_CHUNK = 2**19


class ScoreSum(NamedTuple):
    """A sum of independent terms, and its covariance."""

    total: Array
    covariance: Array

    @classmethod
    def of(cls, terms: Array) -> "ScoreSum":
        return cls(terms.sum(axis=0), terms.T @ terms)

    def plus(self, other: "ScoreSum", factor: float = 1.0) -> "ScoreSum":
        return ScoreSum(
            self.total + factor * other.total, self.covariance + factor**2 * other.covariance
        )


NOTHING = ScoreSum.of(np.empty((0, len(SCORED))))


def yearly_gradient(point: Mapping[str, float], injections: Injections) -> ScoreSum:
    """Of the expected count in one year."""
    result = NOTHING
    for start in range(0, len(injections.found.log_density), _CHUNK):
        *found, log_density = (x[start : start + _CHUNK].astype(float) for x in injections.found)
        weight = Population.at(point).rate(*found) / np.exp(log_density)
        terms = _weighted_scores(point, np.column_stack(found), weight)
        result = result.plus(ScoreSum.of(terms), 1 / injections.total_generated)
    return result


def fast_snr_error(
    point: Mapping[str, float],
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
        sources = campaign.sources(block)[0]
        count += len(sources.phase)
        fast = campaign.fast_snr(sources) * (1 + planted * np.tanh(np.log(sources.total_mass / 80)))
        # Far from the cut both probabilities are 0 or both are 1, so few there get a waveform.
        chance = np.maximum(1 / (1 + ((fast - cut) / (2 + 0.02 * cut)) ** 4), 0.05)
        chance *= within_reach(fast, cut) & (0.75 * fast < cut + 5)
        tried = generator(campaign.seed, "fast S/N", int(block)).random(len(fast)) < chance
        sources = sources.take(tried)
        weight = Population.at(point).rate(*sources[:3]) / campaign.density(*sources[:3])
        missed = (ndtr(engine.snr(sources) - cut) - ndtr(fast[tried] - cut)) / chance[tried]
        terms = _weighted_scores(point, np.column_stack(sources[:3]), weight * missed)
        result = result.plus(ScoreSum.of(terms))
    return NOTHING.plus(result, 1 / count)


def _weighted_scores(point: Mapping[str, float], coordinates: Array, weight: Array) -> Array:
    return weight[weight != 0, None] * scores(point, coordinates[weight != 0])
