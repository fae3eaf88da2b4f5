"""Does the fitted model predict the observed masses and distances? This needs no truth."""

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.checkpoints import State
from sirenmdc.inference.diagnostics.weighing import resampled_rows
from sirenmdc.inference.kernels.cpu import CpuKernel
from sirenmdc.inference.likelihood.compression import tables_of
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.inference.likelihood.tables import BATCH

_MAX_BINS = 40


def predictive_check(likelihood: Estimator, points: Array, rng: np.random.Generator) -> State:
    """Histograms, as (point, coordinate, bin), and a p-value for each coordinate.

    At each point, `observed` has one sample of each event, reweighted to that population, and
    `predicted` is a catalogue of that size from the injections. The p-value is the share of points
    at which the predicted one is farther from the expectation.
    """
    events, injections = Nodes.join(list(likelihood.events)), likelihood.injections
    n_bins = int(np.clip(np.sqrt(likelihood.n_events), 4, _MAX_BINS))
    edges = np.array([np.linspace(x.min(), x.max() + 1e-3, n_bins + 1) for x in events.coordinates])
    event_bins, injection_bins = (
        np.array([np.digitize(x, e[1:-1]) for x, e in zip(nodes.coordinates, edges, strict=True)])
        for nodes in (events, injections)
    )
    observed, expected, noisy = np.empty((3, len(points), 3, n_bins))
    of_events, of_injections = CpuKernel(events), CpuKernel(injections)
    for i in range(len(points)):
        if i % BATCH == 0:
            batch = tables_of(points[i : i + BATCH], likelihood.grid)
        tables = batch.point(i % BATCH)
        picked = resampled_rows(events, of_events.shares(tables)[0], 1, rng)[:, 0]
        observed[i] = [np.bincount(row, minlength=n_bins) for row in event_bins[:, picked]]
        share = of_injections.shares(tables)[0]
        expected[i] = [np.bincount(row, share, n_bins) for row in injection_bins]
        # The injections' own noise sets the data apart from the expectation, so it must here too.
        share = share * rng.exponential(size=len(share))
        noisy[i] = [np.bincount(row, share, n_bins) for row in injection_bins]
    expected /= expected.sum(axis=-1, keepdims=True)
    predicted = rng.multinomial(likelihood.n_events, noisy / noisy.sum(axis=-1, keepdims=True))
    # Freeman and Tukey's distance is a chi-square that nearly empty bins do not upset.
    root = np.sqrt(likelihood.n_events * expected)
    ours, theirs = (np.sum((np.sqrt(x) - root) ** 2, axis=-1) for x in (observed, predicted))
    p_value = (np.sum(theirs >= ours, axis=0) + 1) / (len(points) + 1)
    histograms = {"observed": observed.astype("i4"), "predicted": predicted.astype("i4")}
    return histograms | {"edges": np.exp(edges), "p_value": p_value}
