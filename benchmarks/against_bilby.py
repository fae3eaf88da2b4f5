"""Compare the strain's likelihood with bilby's, or race bilby's relative binning on one event.

python benchmarks/against_bilby.py likelihood|speed --python BILBY_PYTHON [--ratio 300]

bilby needs an environment of its own, with lalsuite. It does not turn the Earth, so `likelihood`
holds ours still. `speed` stops bilby once it has used `--ratio` times our CPU time.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.source import Sources, time_to_merger
from sirenmdc.pipeline.runtime.devices import share_machine
from sirenmdc.simulate.strain import signal
from sirenmdc.simulate.strain.basis import Basis
from sirenmdc.simulate.strain.kernel import CpuKernel
from sirenmdc.simulate.strain.posterior import Posterior
from sirenmdc.simulate.strain.reduction import Reduced, reduce_source
from sirenmdc.simulate.strain.sampler import Run, sample
from sirenmdc.simulate.strain.sites import EDGES, Sites

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_strain import random_source, reduced_log_likelihood, with_noise

COMPARED = [
    ("et-2l", 60, 80),
    ("et-triangle", 90, 20),
    ("et-2l-ce", 150, 500),
    ("et-2l", 280, 200),
    ("et-triangle", 500, 50),
]
"""Networks, detector-frame chirp masses and S/N. The first event is also the one that is timed."""


def make_event(index: int) -> tuple[Reduced, float, dict]:
    """Return one event's data as we have them, its S/N, and the same data for bilby."""
    name, chirp_mass, snr = COMPARED[index]
    rng, network, sites = np.random.default_rng(index), NETWORKS[name], Sites.of(NETWORKS[name])
    source = random_source(chirp_mass, snr, sites, rng)
    basis = reduce_source(source, sites, rng).basis
    duration = 2 ** np.ceil(np.log2(4 + time_to_merger(np.log(chirp_mass), 1.5)))
    frequency = np.arange(2 * duration, EDGES[len(basis.splines)] * duration) / duration
    psd = np.array([np.interp(frequency, *one.noise.fine_table, left=1) for one in network])
    noise = np.sqrt(psd * duration / 4) * (rng.standard_normal((*psd.shape, 2)) @ [1, 1j])
    question = {
        "sites": [[one.latitude, one.longitude, one.bisector, one.opening] for one in network],
        "positions": sites.position,
        "duration": duration,
        "frequency": frequency,
        "psd": psd,
        "noise": noise,
        "start": basis.reference.tcoal,
        "source": np.ravel(source),
    }
    return with_noise(basis, source, frequency, 4 / (duration * psd) * noise), snr, question


def ask_bilby(python: str, question: dict) -> object:
    with TemporaryDirectory() as folder:
        np.savez(path := f"{folder}/question.npz", **question)
        command = [python, Path(__file__).with_name("bilby_side.py"), path]
        subprocess.run(command, cwd=folder, check=True)
        return json.loads(Path(folder, "answer.json").read_text())


def draw(reduced: Reduced, snr: float, seed: int) -> Sources:
    """Do all that `catalog` does for an event."""
    basis = Basis.of(reduced.basis.reference, reduced.basis.sites)
    posterior = Posterior(Reduced(basis, reduced.data), snr, CpuKernel)
    return sample(posterior, 500, np.random.default_rng(seed)).samples


def particles(reduced: Reduced, snr: float) -> Sources:
    """Return a dozen points from all over the posterior. Their modes' weights do not matter."""
    run = Run(Posterior(reduced, snr, CpuKernel), 2048, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        run.temper()
    return run.posterior.exact(run.points[:, ::171])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["likelihood", "speed"])
    parser.add_argument("--python", required=True, help="of an environment that has bilby")
    parser.add_argument("--ratio", type=float, default=300)
    options = parser.parse_args()
    share_machine(1)
    if options.what == "likelihood":
        signal.days_to_merger = lambda chirp_mass, frequency, mode: 0 * frequency
        for index, case in enumerate(COMPARED):
            reduced, snr, question = make_event(index)
            samples = particles(reduced, snr)
            theirs = ask_bilby(options.python, question | {"samples": np.transpose(samples)})
            difference = theirs - reduced_log_likelihood(reduced, samples)
            print(f"{case}: ln L differs by {difference.std(ddof=1):.3f} rms", flush=True)
        return
    reduced, snr, question = make_event(0)
    draw(reduced, snr, 0)  # It loads the compiled code. bilby's setting up is not timed either.
    start = time.process_time()
    for seed in range(1, 6):
        draw(reduced, snr, seed)
    seconds = (time.process_time() - start) / 5
    print(f"ours: {seconds:.2f} CPU-seconds for 500 samples", flush=True)
    print("bilby:", ask_bilby(options.python, question | {"seconds": options.ratio * seconds}))


if __name__ == "__main__":
    main()
