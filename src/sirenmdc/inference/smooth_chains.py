"""Hamiltonian chains for a model with a smoothness prior, with each remedy that it needs.

They move in whitened coordinates (`whitening.py`) from which any skew is taken out
(`samplers/skew.py`), and a free m_high also jumps (`cutoff_jumps.py`).
"""

from typing import TYPE_CHECKING, NamedTuple

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import Run
from sirenmdc.inference.cutoff_jumps import CutoffJumps
from sirenmdc.inference.samplers.skew import Evened, find_skews
from sirenmdc.inference.target import Target
from sirenmdc.inference.whitening import Whitened

if TYPE_CHECKING:
    from sirenmdc.inference.samplers.hmc import Hmc

_SKEWED_TURN = 3.0
"""The least length of a trajectory that must cross a plateau, in deviations."""
_EVOLVING_TURN, _EVOLVING_WARM_UP_TURN, _EVOLVING_STEP = 6.0, 3.0, 0.55
"""A spectrum that evolves trades against the rate and the cosmology along ridges that are long, and
narrower at one end. Its trajectories must be long, and their steps short enough for that end. A
higher rate of acceptance is no way to ask for that: the gradient is slightly rough, so a long
trajectory may not reach it with any step."""


class SmoothChains(NamedTuple):
    sampler: Hmc
    is_skewed: bool  # whether the posterior has a cliff on one side, and so a long tail


def smooth_chains(
    draws: Array, target: Target, followed: Target, warm_up: tuple[int, ...], run: Run,
    least_turn: float | None = None,
) -> SmoothChains:  # fmt: skip
    """Return chains that follow one target, in coordinates that suit another at some draws.

    Unless `least_turn` is given, the trajectories are as long as the posterior's shape needs.
    """
    from sirenmdc.inference.samplers.hmc import Hmc, Stride

    white = Whitened.among(draws, target, run.at("whitening"))
    skews = run.at("skews").once(lambda _: find_skews(white, draws))
    even = Evened(white.following(followed), skews)
    is_skewed = len(skews["knee"]) > 0
    if target.prior.has_flexible_evolution:
        stride = Stride(_EVOLVING_TURN, _EVOLVING_WARM_UP_TURN, _EVOLVING_STEP)
    else:
        stride = Stride(_SKEWED_TURN) if is_skewed else Stride()
    stride = stride._replace(least_turn=least_turn or stride.least_turn)
    sampler = Hmc.among(draws, even.log_density, even, run, warm_up, stride)
    if white.slides and target.prior.axis("m_high") is not None:
        sampler.jump = CutoffJumps(followed, white.slides[0], draws)
    return SmoothChains(sampler, is_skewed)
