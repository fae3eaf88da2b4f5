"""The public record of where the secret draw could fall."""

import numpy as np
import pytest

from sirenmdc.blinding.fiducial import DrawRanges, draw_fiducial
from sirenmdc.config.schema import Config
from sirenmdc.models.parameters import NAMES, PAPER_LIKE
from sirenmdc.models.population import Population


def ranges(**settings):
    config = Config(**settings)
    return DrawRanges.of(config.fiducial, config.bounds)


def test_a_narrow_prior_shows_in_the_bounds():
    bounds, deviations = ranges(priors={"H0": (71.2, 71.3), "alpha": (3.3, 3.5)})
    assert list(bounds) == list(NAMES)
    assert (bounds["H0"], bounds["Om0"], bounds["alpha"]) == ((71.2, 71.3), (0.2, 0.4), (3.3, 3.5))
    assert deviations["H0"] == pytest.approx(0.1 / np.sqrt(12), rel=0.15)


def test_a_narrow_posterior_shows_in_the_bounds(tmp_path):
    table = np.random.default_rng(0).normal([5, 30], [0.001, 2], (1000, 2))
    np.savetxt(tmp_path / "mine.csv", table, header="alpha mpp")
    bounds, deviations = ranges(fiducial={"posterior": tmp_path / "mine.csv"})
    assert 4.99 < bounds["alpha"][0] < 4.997 < 5.003 < bounds["alpha"][1] < 5.01
    assert deviations["alpha"] == pytest.approx(0.001, rel=0.2)


def test_a_narrow_window_on_the_count_shows_in_the_bounds_of_the_rate():
    count, given = Population.at(PAPER_LIKE).yearly_count(), PAPER_LIKE.copy()
    rate = given.pop("R0")
    fiducial = {"values": given, "yearly_count": (0.99 * count, 1.01 * count)}
    bounds, deviations = ranges(blind=False, fiducial=fiducial)
    assert bounds["R0"] == pytest.approx((0.98 * rate, 1.02 * rate), rel=0.003)
    assert (bounds["H0"], deviations["H0"]) == ((64.8, 64.8), 0)


def test_the_bounds_cut_off_nothing_that_would_be_drawn():
    config = Config()
    for seed in range(3):
        free, bounded = (
            draw_fiducial(config.fiducial, bounds, np.random.default_rng(seed))
            for bounds in (config.bounds, ranges().bounds)
        )
        assert free == bounded
