"""The evidence, from draws of the posterior, by bridge sampling (Meng and Wong 1996)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.samplers.markov import effective_size
from sirenmdc.inference.samplers.mixture import Mixture
from sirenmdc.inference.target import Target

_DRAWS, _FITTED_DRAWS, _MAX_ROUNDS = 400, 2500, 20
_WANTED_ERROR = 0.07


def log_evidence(chains: Array, target: Target, rng: np.random.Generator) -> State:
    """The log of the target's integral, and its error, from (chain, step, coordinate) draws of it.

    The bridge is to a mixture that is fitted to the first half of each chain. Only the second half
    is weighed, since draws that it was fitted to would bias the result (Overstall and
    Forster 2010).
    """
    early, late = chains[:, : chains.shape[1] // 2], chains[:, chains.shape[1] // 2 :]
    fitted = np.vstack(early)[:: -(-early[..., 0].size // _FITTED_DRAWS)]
    mixture = Mixture(fitted, target.prior.box, rng)

    def log_ratio(position: Array) -> Array:
        log_density = target(position)
        return np.where(log_density > -np.inf, log_density - mixture.log_density(position), -np.inf)

    of_draws, of_mixture = np.empty((len(late), 0)), np.empty(0)
    steps, per_round = rng.permutation(late.shape[1]), -(-_DRAWS // len(late))
    for index in range(_MAX_ROUNDS):
        if len(new := steps[index * per_round : (index + 1) * per_round]):
            ratios = log_ratio(np.vstack(late[:, new])).reshape(len(late), -1)
            of_draws = np.hstack([of_draws, ratios])
        of_mixture = np.append(of_mixture, log_ratio(mixture.draw(_DRAWS, rng)))
        in_order = of_draws[:, np.argsort(steps[: of_draws.shape[1]])]
        value, error = _bridge(in_order, of_mixture)
        if error < _WANTED_ERROR:
            break
    return {"log_evidence": value, "log_evidence_error": error}


def _bridge(of_draws: Array, of_mixture: Array) -> tuple[float, float]:
    """From ln(target / mixture) at (chain, step) draws of the target, and at the mixture's own.

    The error is that of Frühwirth-Schnatter (2004), with the chains' effective size.
    """
    n_effective = effective_size(of_draws[..., None])[0]
    log_odds = np.log(n_effective / len(of_mixture))

    def sides(log_evidence: float) -> tuple[Array, Array]:
        from_mixture = expit(of_mixture - log_evidence + log_odds) * len(of_mixture)
        return from_mixture, expit(log_evidence - of_draws - log_odds) * n_effective

    def imbalance(log_evidence: float) -> float:
        from_mixture, from_draws = sides(log_evidence)
        return from_mixture.mean() - from_draws.mean()

    centre = np.median(of_draws)
    root = brentq(imbalance, centre - 500, centre + 500)
    counts = len(of_mixture), n_effective
    variance = sum(x.var() / x.mean() ** 2 / n for x, n in zip(sides(root), counts, strict=True))
    return root, float(np.sqrt(variance))
