"""Check a GPU against the CPU and against our targets for an H100, in one command.

python benchmarks/gpu.py DIR [--no-chimera]

With a GPU the catalogue has the study's size. Without one it is small, the JAX path runs on the
CPU, and no time is judged. CHIMERA's environment is built by uv, which needs a package index.
"""

import argparse
import sys
from pathlib import Path

import jax
import numpy as np
from against_chimera import chimera, draws, seconds

from sirenmdc.api import PAPER_LIKE, Population, Posterior
from sirenmdc.config import resources
from sirenmdc.config.loading import load
from sirenmdc.detector import engine
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.pipeline.runtime.devices import device, share_machine
from sirenmdc.pipeline.runtime.launch import run_workflow
from sirenmdc.pipeline.steps.fit import fit_files
from sirenmdc.report.judgement import agreement
from sirenmdc.simulate.observations import Observations
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import draw_sources

FIT_S = {"mc": 60, "kde": 60, "latent": 300}
CALL_MS, OVER_CHIMERA = 3, 10
SETTINGS = ["blind=false", f"fiducial.values={PAPER_LIKE}", "snr_floor=60", "snr_cuts=[60]"]
LARGE = ["observing_time_yr=1.2"]
SMALL = ["observing_time_yr=0.02", "pe.samples=500", "injections.count=5e5"]
SMALL += [f"priors={PAPER_LIKE}", "priors.H0=[20, 200]", "priors.mu_g=[20, 50]"]
SMALL += ["priors.R0=[1, 100]", "fit.effective_samples=300"]


def simulated(root: Path, network: tuple) -> dict[str, np.ndarray]:
    """A little of each heavy stage before the fits, on JAX's default device."""
    sources = draw_sources(Population.at(PAPER_LIKE), 0, range(256))
    observations = Observations.read(root / "public/observations.h5")
    fisher = engine.fisher(network, sources)
    return {
        "S/N": engine.snr(network, sources),
        "Fisher matrices": np.diagonal(fisher, axis1=1, axis2=2),
        "injections' S/N": Response.read(root / "detector/response.h5").surrogate.snr(
            network, sources
        ),
        "posterior samples": np.mean(
            [one.draws[:3] for one in observations.draw(range(16), 5000, 0)], -1
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-chimera", action="store_true")
    options = parser.parse_args()
    share_machine()
    root, has_gpu, results = options.folder, jax.default_backend() != "cpu", []

    def check(name: str, value: float, limit: float, *, judged: bool = True) -> None:
        results.append(value <= limit or not judged)
        verdict = "not judged" if not judged else "ok" if results[-1] else "FAILED"
        print(f"{name:48}{value:10.3g}   at most {limit:<8g}{verdict}", flush=True)

    print(f"device: {device()}")
    config = load(resources.preset("paper"), SETTINGS + (LARGE if has_gpu else SMALL))
    files = ["catalogs/snr60/events.h5", "injections/injections.h5"]
    if run_workflow("run", config, root, files):
        sys.exit(1)
    here = simulated(root, config.detectors)
    with jax.default_device(jax.devices("cpu")[0]):
        for name, values in simulated(root, config.detectors).items():
            error = np.quantile(abs(here[name] / values - 1), 0.99)
            check(f"{name} against the CPU's", error, 0.01, judged=has_gpu)

    fits = []
    for method, limit in FIT_S.items():
        output = root / f"fits/snr60/{method}/posterior.h5"
        with fit_files(*(root / name for name in files), config.of_fit(method), output) as fit:
            fit.write(output)
        if not fit.converged:
            sys.exit(f"the {method} fit failed: {fit.attributes['failure']}")
        check(f"{method}: seconds for a fit", fit.attributes["wall_time_s"], limit, judged=has_gpu)
        fits.append(Posterior.read(output))
    check("methods that disagree", sum(not agreement(fits[0], one)["passed"] for one in fits), 0)

    paths, points = draws(root, "60")
    data = read_events(paths[0]), read_injections(paths[1], 60)
    for name, estimator in ("kde", KernelDensity), ("mc", MonteCarlo):
        on_jax, on_cpu = (estimator.of(*data, kernel) for kernel in ("jax", "numba"))
        difference = on_jax(points[:8]).log_likelihood - on_cpu(points[:8]).log_likelihood
        check(f"{name}: ln L against the CPU's loops, rms", difference.std(), 0.05)
    call = seconds(on_jax, points, 1, 50)
    check("mc: ms for a full call", 1e3 * call, CALL_MS, judged=has_gpu)
    if not options.no_chimera:
        theirs = chimera(paths, points[:8], on_gpu=has_gpu)
        check("CHIMERA is on another device", theirs["device"] != jax.default_backend(), 0)
        ratio = call / np.median(theirs["seconds"][1:])
        check("mc: that over CHIMERA's", ratio, 1 / OVER_CHIMERA, judged=has_gpu)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
