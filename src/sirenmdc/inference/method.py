"""What a fit asks of a method. `fit.py` has the list of them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from sirenmdc.arrays import Array
from sirenmdc.config.fits import FitSettings
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.diagnostics.record import Diagnostics
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.target import Target


class Attempt(NamedTuple):
    """What a method starts from."""

    exact: Target  # its estimator, on every sample and injection
    compressed: Target  # `mc`'s sums, compressed around the draws
    draws: Array  # positions that are roughly of the posterior
    suits_hmc: bool  # whether the pilot's Hamiltonian chains went all over the posterior
    level: int  # how many attempts before this one were too rough


class Outcome(NamedTuple):
    """A method's posterior."""

    points: Array  # rows of hyperparameters, with equal weights
    diagnostics: Diagnostics
    sampler: str  # the one that drew them
    event_terms: Callable[[Array], tuple[Array, Array]] | None
    """As `Target.event_terms`, if the method evaluates its events' integrals."""


class Method(Protocol):
    """One way to take the events' integrals, and to sample the posterior that follows."""

    @property
    def estimator(self) -> type[Estimator]:
        """The sums that its posterior is that of, or is checked against."""

    def attempt(self, attempt: Attempt, settings: FitSettings, run: Run) -> Outcome:
        """Raises `TooRoughError` if its approximations must be made finer."""
