"""Sample a compressed likelihood, and correct the draws with the full one.

Particles start from the prior and meet the catalogue in stages, each with about five times the
events of the last, and compressed around what the last one found. Should the final stage prove
too rough a proposal, it is compressed again, more finely.
"""

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from sirenmdc.inference.compression import compress, sort_along_curve
from sirenmdc.inference.correction import Result, correct
from sirenmdc.inference.mc import MonteCarlo
from sirenmdc.inference.moves import LogDensity
from sirenmdc.inference.prior import Prior
from sirenmdc.inference.smc import bridge
from sirenmdc.inference.tables import BATCH
from sirenmdc.inference.target import FitError, Target

_PARTICLES = 1024
_FIRST_STAGE, _GROWTH = 150, 5
_EARLY_FINENESS, _FINAL_FINENESS = 0.5, (1, 4, 16, 64)


def fit(full: MonteCarlo, prior: Prior, size: int, rng: np.random.Generator) -> Result:
    """At least `size` effective draws from the posterior of `full`, whose nodes it reorders."""
    sort_along_curve(full.events)
    sort_along_curve(full.injections)
    order = rng.permutation(full.n_events)
    cloud = prior.draw(_PARTICLES, rng)
    previous: LogDensity = prior.log_density
    # The sampler's matrices are tiny, and idle BLAS threads would spin against the sums'.
    with (
        threadpool_limits(1, "blas"),
        tqdm(unit=" calls", unit_scale=True, mininterval=5) as progress,
    ):
        for n_events, fineness in _stages(full.n_events):
            progress.set_description(f"fit: {n_events} events", refresh=False)
            points = prior.points(rng.choice(cloud, BATCH, replace=False))
            compressed = compress(full, np.sort(order[:n_events]), points, fineness, rng)
            proposal = Target(prior, compressed, progress)
            cloud, previous = bridge(cloud, previous, proposal, prior.box, rng), proposal
            if fineness == _EARLY_FINENESS:
                continue
            if result := correct(cloud, proposal, Target(prior, full, progress), size, rng):
                nodes = compressed.events.size + compressed.injections.size
                result.diagnostics.update(likelihood_calls=progress.n, compressed_nodes=nodes)
                return result
    raise FitError("the reweighting to the full sums stayed inefficient; raise pe.samples")


def _stages(n_events: int) -> list[tuple[int, float]]:
    """How many events each stage sees, and how finely."""
    n_early = max(1, round(np.log(n_events / _FIRST_STAGE) / np.log(_GROWTH)))
    early = np.geomspace(min(_FIRST_STAGE, n_events), n_events, n_early + 1)[:-1]
    return [(round(n), _EARLY_FINENESS) for n in early] + [(n_events, f) for f in _FINAL_FINENESS]
