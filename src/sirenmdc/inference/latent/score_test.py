"""The score test of the events' mixtures, which every `latent` fit must pass before it samples.

The latent values are integrated out at some of the pilot's draws, the probes, by many draws from
each mixture. The slope of the difference from the samples' own sums says how far the mixtures, and
the tables that the sampler reads, would move each hyperparameter.
"""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.diagnostics.monte_carlo_error import Probe, n_probes, sample_errors
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.guards import check_early
from sirenmdc.inference.latent.mixtures import Mixtures
from sirenmdc.inference.likelihood.compression import Compressed
from sirenmdc.inference.method import Attempt
from sirenmdc.inference.target import TooRoughError

MAX_SHIFT = 0.15
"""In units of the error, beyond three times the shift that the samples' own noise causes."""


class ScoreTest:
    """The probes, and the sum of the events' ln I_i there by their own samples."""

    def __init__(self, attempt: Attempt, rng: np.random.Generator) -> None:
        draws, self._attempt = attempt.draws, attempt
        tried = rng.permutation(len(draws))[: n_probes(draws.shape[1]) * 9 // 8]
        sums = attempt.exact.evaluate(draws[tried]).at_unit_rate
        check_early(sums, attempt.exact.likelihood)
        totals = np.full(len(draws), -np.inf)
        totals[tried] = sums.event_terms.sum(axis=1)
        self._probe = Probe.of(draws, np.flatnonzero(np.isfinite(totals)), rng)
        self.positions, self._totals = draws[self._probe.rows], totals[self._probe.rows]

    def shifts(self, totals: Array, rng: np.random.Generator) -> State:
        """Each hyperparameter's shift and its limit, from the mixtures' sums at the probes."""
        prior, compressed = self._attempt.exact.prior, self._attempt.compressed.likelihood
        assert isinstance(compressed, Compressed)
        shift, noise = np.zeros((2, len(prior.free)))
        shift[prior.sampled] = self._probe.response @ (totals - self._totals)
        errors = sample_errors(compressed, prior.points(self.positions), rng)
        noise[prior.sampled] = self._probe.rms(errors)
        return {"mixture_shift": shift, "mixture_limit": MAX_SHIFT + 3 * noise}


def passed(found: State, mixtures: Mixtures) -> Diagnostics:
    """The record of a test that the mixtures passed. Raises `TooRoughError` if they did not."""
    shift, limit = found["mixture_shift"], found["mixture_limit"]
    if not np.all(abs(shift) <= limit):
        raise TooRoughError(
            f"the events' Gaussian mixtures would move the fit by {abs(shift).max():.2f} of "
            "its error; raise pe.samples, or use mc"
        )
    sizes = np.bincount(mixtures.sizes)
    return Diagnostics(mixture_shift=shift, mixture_limit=limit, mixture_sizes=sizes)
