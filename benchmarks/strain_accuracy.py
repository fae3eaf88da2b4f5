"""Check the strain's likelihood against a plain sum, and its sampler against a far longer run.

python benchmarks/strain_accuracy.py OUT.jsonl [--effort 20] [--minutes M]

There are 30 events, with detector-frame chirp masses of 5 to 500 and S/N of 20 to 500, in three
networks. Each adds a line to OUT.jsonl, so a run that is stopped goes on where it was.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from sirenmdc.detector.network import NETWORKS
from sirenmdc.pipeline.runtime.devices import share_machine
from sirenmdc.simulate.strain.kernel import CpuKernel
from sirenmdc.simulate.strain.posterior import Posterior
from sirenmdc.simulate.strain.reduction import reduce_source
from sirenmdc.simulate.strain.sampler import sample
from sirenmdc.simulate.strain.sites import Sites

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_strain import FineData, random_source, reduced_log_likelihood

EVENTS, SAMPLES, SUMMED = 30, 500, 12
CHIRP_MASSES = np.geomspace(5, 500, EVENTS)
SNRS = np.geomspace(20, 500, EVENTS)[np.arange(EVENTS) * 13 % EVENTS]


def examine(index: int, effort: int) -> dict:
    rng, name = np.random.default_rng(index), ("et-2l", "et-triangle", "et-2l-ce")[index % 3]
    sites = Sites.of(NETWORKS[name])
    source = random_source(CHIRP_MASSES[index], SNRS[index], sites, rng)
    fine = FineData(reduce_source(source, sites, rng).basis, source, NETWORKS[name], rng)
    posterior = Posterior(fine.reduced, SNRS[index] + rng.normal(), CpuKernel)
    start = time.process_time()
    usual = sample(posterior, SAMPLES, rng)
    seconds = time.process_time() - start
    few = usual.samples.take(slice(SUMMED))
    difference = fine.log_likelihood(few) - reduced_log_likelihood(fine.reduced, few)

    ours = np.array(usual.samples.coordinates)
    longer = np.array(sample(posterior, SAMPLES, rng, effort).samples.coordinates)
    # The sampling noise is that of independent draws from the longer run's posterior.
    resampled = longer[:, rng.integers(longer.shape[1], size=(400, SAMPLES))]
    error, noise = longer.std(axis=1), np.sqrt(1 + SAMPLES / longer.shape[1])
    shift = abs(np.median(ours, axis=1) - np.median(longer, axis=1)) / error
    shift_limit = 0.1 + 3 * noise * np.median(resampled, axis=2).std(axis=1) / error
    widening = abs(ours.std(axis=1) / error - 1)
    widening_limit = 0.1 + 3 * noise * resampled.std(axis=2).std(axis=1) / error
    return {
        "network": name,
        "chirp_mass": CHIRP_MASSES[index],
        "snr": SNRS[index],
        "seconds": seconds,
        "attempts": usual.attempts,
        "ln_L_rms": difference.std(ddof=1),
        "shift": shift.max(),
        "shift_over_limit": np.max(shift / shift_limit),
        "widening": widening.max(),
        "widening_over_limit": np.max(widening / widening_limit),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--effort", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=np.inf, help="start no event after these")
    options = parser.parse_args()
    share_machine(1)
    options.out.touch()
    deadline = time.time() + 60 * options.minutes
    for index in range(len(options.out.read_text().splitlines()), EVENTS):
        if time.time() > deadline:
            sys.exit(3)
        line = json.dumps(examine(index, options.effort))
        with options.out.open("a") as file:
            print(line, file=file)
    table = pd.read_json(options.out, lines=True)
    print(table.round(3).to_string(), table.max(numeric_only=True).round(3), sep="\nthe worst:\n")
    print(f"ln L differs by {np.sqrt(np.mean(table.ln_L_rms**2)):.3f} rms over all the events")


if __name__ == "__main__":
    main()
