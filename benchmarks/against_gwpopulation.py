"""Run the GWTC-3 population analysis beside gwpopulation's, from the same samples and priors.

python benchmarks/against_gwpopulation.py EVENTS.h5 INJECTIONS.h5 --python PYTHON [--ratio 20]

The files are those that docs/gwtc3.md imports. gwpopulation needs an environment of its own, with
jax. Both sides' times are CPU-seconds of a whole process, and gwpopulation is stopped once it has
used `--ratio` times ours. Pin this command to one core.
"""

import argparse
import json
import resource
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from watching import COMMAND

from sirenmdc.api import Likelihood, Posterior
from sirenmdc.config.loading import load
from sirenmdc.io.catalogs import Draws
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM

CONFIG = Path(__file__).parents[1] / "docs/gwtc3/population.yaml"
THEIR_NAMES = {"alpha": "alpha", "beta": "beta", "delta_m": "delta_m", "m_low": "mmin"}
THEIR_NAMES |= {"m_high": "mmax", "mu_g": "mpp", "sigma_g": "sigpp", "lambda_g": "lam"}
THEIR_NAMES |= {"gamma": "lamb"}
COMPARED = 20


def in_source_frame(draws: Draws, cosmology: Cosmology) -> np.ndarray:
    """Return m1, q, z, and the density of the draws per unit of those."""
    mass_1, mass_2, distance, log_density = np.array(draws, float)
    z = cosmology.redshift(distance)
    jacobian = (1 + z) * mass_1 * cosmology.distance_slope(z, distance)
    return np.array([mass_1 / (1 + z), mass_2 / mass_1, z, np.exp(log_density) * jacobian])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("injections", type=Path)
    parser.add_argument("--python", required=True, help="of an environment that has gwpopulation")
    parser.add_argument("--ratio", type=float, default=20)
    options = parser.parse_args()
    settings, events = load(CONFIG, []).of_fit("mc"), read_events(options.events)
    injections = read_injections(options.injections, events.snr_cut)
    cosmology = Cosmology(FlatLCDM(*(settings.priors[name].low for name in ("H0", "Om0"))))

    with TemporaryDirectory() as folder:
        files = "--events", options.events, "--injections", options.injections
        output = Path(folder, "ours.h5")
        subprocess.run([*COMMAND, "fit", *files, "--config", CONFIG, "--out", output], check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        print(f"ours: {seconds:.1f} CPU-seconds", flush=True)

        samples = Posterior.read(output).samples
        points = {name: values[:: len(values) // COMPARED] for name, values in samples.items()}
        np.savez(
            question := f"{folder}/question.npz",
            events=in_source_frame(events.samples, cosmology).reshape(
                4, len(events.offsets) - 1, -1
            ),
            injections=in_source_frame(injections.found, cosmology),
            total_generated=injections.total_generated,
            names=list(THEIR_NAMES.values()),
            priors=[settings.priors[name][:2] for name in THEIR_NAMES],
            points=np.transpose([points[name] for name in THEIR_NAMES]),
            seconds=options.ratio * seconds,
        )
        command = [options.python, Path(__file__).with_name("gwpopulation_side.py"), question]
        subprocess.run(command, cwd=folder, check=True)
        answer = json.loads(Path(folder, "answer.json").read_text())

    likelihood = Likelihood.from_files(options.events, options.injections, model=settings.model)
    # gwpopulation integrates over R0 with the prior 1 / R0.
    del points["R0"]
    difference = answer.pop("log_likelihood") - likelihood.marginalised("scale-free")(points)
    print(f"ln L differs by {np.std(difference):.3f} rms over our posterior")
    print("gwpopulation:", answer, f"ratio: {answer['cpu_seconds'] / seconds:.1f}")


if __name__ == "__main__":
    main()
