"""The `latent` method: each event's masses and distance are sampled with the hyperparameters.

It is pymcpop-gw's method (Mancarella and Gerosa 2025), and Eq. 11 of the study.
"""

from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.method import Attempt, Outcome
from sirenmdc.inference.reweighting import reweight


class Latent:
    """Its events' mixtures are tested against `mc`'s sums before they are sampled."""

    estimator = MonteCarlo

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        from sirenmdc.inference.latent.setup import propose  # BlackJAX is slow to import.

        proposal = propose(attempt, run, compressed=settings.compress)
        result = reweight(
            proposal, attempt.exact, settings.effective_samples, None, run.at("draws")
        )
        return Outcome(result.points, result.diagnostics, settings.sampler, None)
