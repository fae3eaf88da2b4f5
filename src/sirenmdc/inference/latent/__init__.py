"""The `latent` method: each event's masses and distance are sampled with the hyperparameters.

It is pymcpop-gw's method (Mancarella and Gerosa 2025), and Eq. 11 of the study. Two samplers draw
from that joint posterior, and they share only the events' mixtures: `gibbs.py`, and `nuts/`.
"""

from sirenmdc.choices import Sampler
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.choosing import by_best_sampler
from sirenmdc.inference.latent.gibbs import Gibbs
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.method import Attempt, Outcome
from sirenmdc.inference.reweighting import Proposal, reweight


class Latent:
    """Its events' mixtures are tested against `mc`'s sums before they are sampled."""

    estimator = MonteCarlo

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        run = run.at(settings.method)

        def outcome(proposal: Proposal, run: Run) -> Outcome:
            size = settings.effective_samples
            result = reweight(proposal, attempt.exact, size, None, run.at("draws"))
            return Outcome(result.points, result.diagnostics, settings.sampler, None)

        if settings.sampler == Sampler.NUTS:
            from sirenmdc.inference.latent.nuts.setup import propose  # BlackJAX is slow to import.

            return outcome(propose(attempt, run, compressed=settings.compress), run)
        gibbs = Gibbs(attempt, run, compressed=settings.compress)
        return by_best_sampler(
            attempt,
            lambda name, is_patient: outcome(
                gibbs.proposal(name, run.at(name), is_patient=is_patient), run.at(name)
            ),
        )
