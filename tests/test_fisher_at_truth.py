import numpy as np
import pytest

from sirenmdc.detector.backends import Engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.source import NUISANCE_RANGES, Sources
from sirenmdc.io.catalogs import first_fault
from sirenmdc.simulate.measurement.fisher_at_truth import TrueFishers
from sirenmdc.simulate.measurement.fisher_samples import draw_by_emcee, draw_by_slices
from sirenmdc.simulate.measurement.interface import Detections

LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]


def shares_below(samples, reference, weight=None):
    """Of the reference below the samples' quantiles, in each mass and the distance."""
    return np.array(
        [
            [np.average(theirs < mark, weights=weight) for mark in np.quantile(ours, LEVELS)]
            for ours, theirs in zip(samples[:3], reference[:3], strict=True)
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        [60, 41, 3, 2.1, 0.7, 1.0, 0.8, 0.05, 1.6, 0.7, -0.5],
        [80, 79, 6, 1.0, 3.0, 0.1, 0.1, 0.5, 6.2, 0.98, 0.1],  # Near every bound, and face on.
    ],
)
def test_the_slice_sampler_agrees_with_emcee(row):
    sources, engine = Sources(*np.array([row], float).T), Engine.of("jax", NETWORKS["et-2l"])
    event = TrueFishers.of(Detections(sources, engine.snr(sources), None), engine, None).take(0)
    rng = np.random.default_rng(0)
    shares = shares_below(draw_by_slices(event, 20_000, rng), draw_by_emcee(event, 20_000, rng))
    assert abs(shares - LEVELS).max() < 0.03


@pytest.mark.parametrize("iota", [0, np.pi / 2])
def test_a_singular_fisher_matrix_gives_sound_samples(iota):
    """Face on, the phase and the polarisation cannot be told apart. So with two equal holes."""
    row = [30, 29.999, 2, 1.0, 3.0, iota, 0.1, 0.5, 1.0, 0.0, 0.0]
    sources, engine = Sources(*np.array([row], float).T), Engine.of("jax", NETWORKS["et-2l"])
    event = TrueFishers.of(Detections(sources, engine.snr(sources), None), engine, None).take(0)
    assert np.linalg.cond(event.fisher) > 1e12
    samples = draw_by_slices(event, 500, np.random.default_rng(0))
    assert first_fault(samples) is None
    assert all(0 < column.std() < column.mean() for column in samples[:3])


@pytest.mark.parametrize(("distance_power", "agrees"), [(2, True), (0, False)])
def test_the_prior_is_flat_in_the_masses_and_goes_as_distance_squared(distance_power, agrees):
    centre, widths = np.r_[30, 0.24, 5, NUISANCE_RANGES / 4], np.r_[3, 0.02, 1.5, [0.01] * 8]
    event = TrueFishers(60, centre, np.diag(widths**-2))
    rng = np.random.default_rng(0)
    masses = np.sort(rng.uniform(5, 120, (2, 2_000_000)), axis=0)[::-1]
    distance = rng.uniform(0, 15, 2_000_000)
    eta = masses.prod(axis=0) / masses.sum(axis=0) ** 2
    x = np.column_stack([masses.sum(axis=0) * eta**0.6, eta, distance])
    weight = np.exp(-np.sum(((x - centre[:3]) / widths[:3]) ** 2, 1) / 2) * distance**distance_power
    shares = shares_below(draw_by_slices(event, 20_000, rng), (*masses, distance), weight)
    assert (abs(shares - LEVELS).max() < 0.02) == agrees
