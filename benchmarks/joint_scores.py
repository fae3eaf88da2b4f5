"""Test all of an audit's scores at once, where the audit judges one parameter at a time.

python benchmarks/joint_scores.py DIR/audit-12 [--universes FIRST LAST]

If the mock data are right, a sum of scores u has a mean of zero. With its covariance C, u C^-1 u
then follows a chi-square, which also sees a shift along any combination of the parameters.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.stats import chi2
from watching import read_config

from sirenmdc.audit.events import EventEvidence
from sirenmdc.audit.selection import NOTHING, ScoreSum
from sirenmdc.io import hdf5
from sirenmdc.pipeline.steps.audit_population import audited


def read_gradient(audit: Path) -> ScoreSum:
    """Return the gradient of a year's expected count, from the audit's injections."""
    with hdf5.reading(audit / "selection.h5", "audit") as file:
        return hdf5.get(file["gradient"], ScoreSum)


def show_chi_square(title: str, score: ScoreSum) -> None:
    value, degrees = score.total @ np.linalg.solve(score.covariance, score.total), len(score.total)
    print(f"{title}: chi-square {value:.1f} for {degrees}, p = {chi2.sf(value, degrees):.3f}")


def show_joint_tests(audit: Path, universes: Iterable[int] | None = None) -> None:
    config = read_config(audit)
    indices = list(universes or range(config.audit.populations))
    # The score of R0 is the same at every point, so a sample's never differs from the truth's.
    can_differ = np.array(audited(config).scored) != "R0"
    difference, total = NOTHING, NOTHING.plus(read_gradient(audit), -config.observing_time_yr)
    for index in indices:
        with hdf5.reading(audit / f"populations/{index}.h5", "audit") as file:
            events = hdf5.get(file, EventEvidence)
        errors = (events.sample_scores - events.true_scores)[:, can_differ]
        difference = difference.plus(ScoreSum.of(errors), 1 / len(indices))
        total = total.plus(ScoreSum.of(events.sample_scores), 1 / len(indices))
    show_chi_square("Samples against true values", difference)
    show_chi_square("The total score", total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audit", type=Path)
    parser.add_argument("--universes", type=int, nargs=2, metavar=("FIRST", "LAST"), help="from 0")
    options = parser.parse_args()
    chosen = options.universes and range(options.universes[0], options.universes[1] + 1)
    show_joint_tests(options.audit, chosen)


if __name__ == "__main__":
    main()
