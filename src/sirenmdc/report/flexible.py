"""What a report says of flexible fits: how far their priors set H(z), and their evidence."""

from itertools import groupby
from math import hypot
from typing import Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.models.mass_splines import EvolvingSpline
from sirenmdc.models.registry import STANDARD, Model
from sirenmdc.report.doubts import priors_of
from sirenmdc.report.story import Story, hubble_draws, is_of_a_vector, label

_QUOTED_KNOTS = np.searchsorted(REDSHIFTS, [0, 0.5, 1.5, 3])


def flexible_fits(story: Story) -> list[Posterior]:
    """Return our own results that have a vector of parameters, such as a spline's knots."""
    return [f for f in story.results if not f.team and any(map(is_of_a_vector, f.samples))]


def prior_share(fit: Posterior) -> Array | None:
    """Return the share of the variance of ln H(z) that the smoothness priors supply, at each z.

    Let a Gaussian posterior have the covariance S = (F + P)^-1, from the data's information F and
    the prior's P. Then S = S F S + S P S, which splits any variance between the two. In the
    coordinates u in which the prior is a unit Gaussian, its part is the sum of Cov(ln H, u_k)^2.
    The share is None if the model is a user's own, or has no such prior, or if H(z) is fixed.
    """
    model = Model.built_in(fit.model)
    if not model or not (smooth := model.smoothness(priors_of(fit))):
        return None
    rows = np.column_stack([fit.samples[name] for name in model.names])
    white, log_hubble = np.hstack([one.whiten(rows) for one in smooth]), np.log(hubble_draws(fit))
    if not np.ptp(log_hubble, axis=0).any():
        return None
    white, log_hubble = white - white.mean(axis=0), log_hubble - log_hubble.mean(axis=0)
    # The square of one noisy estimate would be too large, and the product of two is not.
    halves = np.array_split(np.arange(len(rows)), 2)
    first, second = (white[half].T @ log_hubble[half] / len(half) for half in halves)
    return np.clip(np.sum(first * second, axis=0) / (log_hubble.var(axis=0) + 1e-12), 0, 1)


def prior_rows(story: Story) -> list[dict[str, Any]]:
    """Return each flexible fit's anchor, if it has one, and its priors' share at a few z."""
    return [
        {
            "fit": label(fit),
            "anchor": _anchor(fit),
            "shares": [{"z": REDSHIFTS[k], "share": share[k]} for k in _QUOTED_KNOTS],
        }
        for fit in flexible_fits(story)
        if (share := prior_share(fit)) is not None
    ]


def _anchor(fit: Posterior) -> str | float | None:
    mass = (Model.built_in(fit.model) or STANDARD).components[2]
    return mass.anchor() if issubclass(mass, EvolvingSpline) else None


def evidence_rows(story: Story) -> list[dict[str, Any]]:
    """Compare the fits that share a catalogue and a method, each with the best of them."""

    def data(fit: Posterior) -> tuple[float, str]:
        return fit.snr_cut, fit.attributes["method"]

    rows = []
    own = (f for f in story.results if not f.team and "log_evidence" in f.diagnostics)
    for _, group in groupby(sorted(own, key=data), key=data):
        fits = sorted(group, key=lambda fit: -fit.diagnostics["log_evidence"])
        rows += [_against(fit, fits[0]) for fit in fits if len(fits) > 1]
    return rows


def _against(fit: Posterior, best: Posterior) -> dict[str, Any]:
    values, errors = (
        [float(one.diagnostics.get(key, 0)) for one in (fit, best)]
        for key in ("log_evidence", "log_evidence_error")
    )
    return {
        "fit": label(fit),
        "model": STANDARD.public() | fit.model,
        "against": label(best),
        "log_evidence": values[0],
        "log_bayes_factor": values[0] - values[1],
        "error": 0.0 if fit is best else hypot(*errors),
    }
