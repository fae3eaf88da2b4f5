"""Repeat an audit's total score with true values in place of samples, over hundreds of universes.

python benchmarks/true_scores.py DIR/audit-60 [--universes 200]

The folder is that of a finished audit of the standard model. With no measurements, and with the
fast S/N, a universe takes a fraction of a second. This isolates the one link that the audit cannot
test finely: whether the sources that are drawn and detected match the injections' expected count.
"""

import argparse
from pathlib import Path

import numpy as np
from joint_scores import read_gradient, show_chi_square
from watching import read_config

from sirenmdc.audit import checks
from sirenmdc.audit.selection import NOTHING, ScoreSum
from sirenmdc.pipeline.runtime.devices import share_machine
from sirenmdc.pipeline.steps.audit_population import audited
from sirenmdc.randomness import generator
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import Arrivals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audit", type=Path)
    parser.add_argument("--universes", type=int, default=200)
    options = parser.parse_args()
    share_machine()
    config = read_config(options.audit)
    truth, years = audited(config), config.observing_time_yr
    surrogate = Response.read(options.audit / "detector/response.h5").surrogate

    scores = NOTHING
    for index in range(options.universes):
        rng = generator(config.seed, "true scores", index)
        count = rng.poisson(truth.population.yearly_count() * years)
        arrivals = Arrivals.draw(truth.population, config, rng.bytes(32), range(count))
        snr = surrogate.snr(config.detectors, arrivals.sources, arrivals.heard)
        detected = arrivals.take(snr + rng.standard_normal(count) > config.snr_cuts[0])
        coordinates = np.column_stack(detected.sources.coordinates)
        if truth.lensing_scale:
            coordinates[:, 2] = detected.true_distance
        scores = scores.plus(ScoreSum.of(truth.scores(coordinates)), 1 / options.universes)
    matrix = truth.shift_matrix(options.universes * scores.covariance)
    total = scores.plus(read_gradient(options.audit), -years)
    for row in checks.shifts(truth.shifted, matrix, "", total, 0, 3).rows:
        print(f"{row.name:10}{row.value:+8.2f} ± {row.noise:.2f}")
    show_chi_square("All together", total)


if __name__ == "__main__":
    main()
