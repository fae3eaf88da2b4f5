"""Which events have too few effective samples under the fitted population (Eq. 14 of the study)."""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.diagnostics.weighing import shares
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.models.population import Population
from sirenmdc.models.registry import Model

_DRAWS = 3
_SCREENED_SAMPLES = 32
_SUSPECTS_IN_A_BLOCK = 20


def sparse_events(
    events: Blocks, model: Model, points: Array, least: Array, limit: float
) -> dict[int, float]:
    """Return the events that are found below the limit, each with its fewest effective samples.

    `least` is the effective number of samples of the worst event at each of the points. A few of
    the points at which it is below the limit are searched: first on a few samples of every event,
    and then on all the samples of those that fare worst. So some such events may be missed.
    """
    failing = np.flatnonzero(least <= limit)
    if not len(failing):
        return {}
    ranks = np.unique((np.arange(_DRAWS) + 0.5) * len(failing) // _DRAWS).astype(int)
    chosen = failing[np.argsort(least[failing])][ranks]
    populations = [Population.of(point, model) for point in points[chosen]]
    found: dict[int, float] = {}
    first = 0
    for nodes in events:
        few = nodes.abridged(max(_SCREENED_SAMPLES, 50_000 // nodes.n_groups))
        # The number among a few is never below one, so only the excess scales with the samples.
        excess = (_fewest(few, populations) - 1) * np.diff(nodes.offsets) / np.diff(few.offsets)
        suspects = np.sort(np.argsort(excess)[:_SUSPECTS_IN_A_BLOCK])
        exact = _fewest(nodes.subset(suspects), populations)
        found |= {int(first + i): n for i, n in zip(suspects, exact, strict=True) if n <= limit}
        first += nodes.n_groups
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _fewest(nodes: Nodes, populations: list[Population]) -> Array:
    """Return each event's (sum w)^2 / sum w^2, under the population for which it is least."""
    squares = [np.add.reduceat(shares(nodes, one) ** 2, nodes.offsets[:-1]) for one in populations]
    return 1 / np.max(np.where(np.array(squares) > 0, squares, 1), axis=0)
