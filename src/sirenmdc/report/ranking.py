"""Rank the outside entries by how well they measure the expansion rate at z = 1.5."""

from typing import Any

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.report.densities import PIVOT
from sirenmdc.report.story import Story, hubble_draws, label

_KNOT = int(np.searchsorted(REDSHIFTS, PIVOT))


def crps(draws: Array, true: float) -> float:
    """Return the continuous ranked probability score, E|X - y| - E|X - X'| / 2, of draws X.

    y is the true value. The score is strictly proper, so neither a narrower nor a wider posterior
    than the honest one can expect a lower score (Gneiting and Raftery 2007, JASA 102, 359).
    """
    count = len(draws)
    half_spread = np.sort(draws) @ (2 * np.arange(count) - count + 1) / count**2
    return float(np.mean(abs(draws - true)) - half_spread)


def pivot_draws(fit: Posterior) -> Array:
    """Return draws of H(1.5). There are none for an entry that lacks part of its cosmology."""
    return hubble_draws(fit, slice(_KNOT, _KNOT + 1))[:, 0].astype(float)


def true_pivot(story: Story) -> float:
    return float(story.true_curves["hubble"][_KNOT])


def score(fit: Posterior, story: Story) -> float | None:
    """Return the CRPS of ln H(1.5), or None while blind and for a fit that does not give it."""
    draws = pivot_draws(fit)
    if not (story.truth and len(draws) and np.all(draws > 0)):
        return None
    return crps(np.log(draws), np.log(true_pivot(story)))


def ranked(story: Story) -> list[Posterior]:
    """Return the entries from the best score on, and then those without one."""
    scores = [score(entry, story) for entry in story.entries]
    order = np.argsort(np.array(scores, float), kind="stable")
    return [story.entries[index] for index in order]


def ranking(story: Story) -> list[dict[str, Any]]:
    """Return the rows of the table of entries. Equal scores share a rank. It is empty if blind."""
    rows: list[dict[str, Any]] = []
    for place, entry in enumerate(ranked(story) if story.truth else [], 1):
        value, ours = score(entry, story), story.by_cut.get(entry.snr_cut)
        is_tie = rows and value == rows[-1]["crps"]
        rows.append(
            {
                "rank": None if value is None else rows[-1]["rank"] if is_tie else place,
                "fit": label(entry),
                "team": entry.team,
                "snr_cut": entry.snr_cut,
                "crps": value,
                "our_crps": score(ours[0], story) if ours else None,
            }
        )
    return rows
