"""How far other injections, other posterior samples and `kde`'s smoothing move a fit.

python benchmarks/noise.py CHALLENGE_DIR [--campaigns 3] [--catalogues 3]

Each new campaign and catalogue is as large as the challenge's own, with another seed. Its shift is
the first-order change of the posterior's mean, in units of the error.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, cpu_count, delayed
from watching import read_config

from sirenmdc.config.schema import Config
from sirenmdc.inference.diagnostics.monte_carlo_error import Probe
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.prior import Prior
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAMES
from sirenmdc.pipeline.steps.catalog import make_catalog
from sirenmdc.pipeline.steps.inject import inject as inject_shard
from sirenmdc.pipeline.steps.injections import merge


def inject(config: Config, root: Path, output: Path) -> Path:
    response, count = root / "detector/response.h5", cpu_count()
    shards = [output.with_suffix(f".{i}") for i in range(count)]
    jobs = (delayed(inject_shard)(config, response, i, count, s) for i, s in enumerate(shards))
    Parallel(count)(jobs)
    merge(config, response, shards, output)
    return output


def show(name: str, shifts: np.ndarray) -> None:
    print(f"{name:34}" + "".join(f"{shift:9.3f}" for shift in shifts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("challenge", type=Path)
    parser.add_argument("--cut", default="60")
    parser.add_argument("--campaigns", type=int, default=3)
    parser.add_argument("--catalogues", type=int, default=3)
    options = parser.parse_args()
    root, cut = options.challenge, float(options.cut)
    config = read_config(root)
    fit = Posterior.read(root / f"fits/snr{options.cut}/mc/posterior.h5")
    points = np.column_stack([fit.samples[name] for name in NAMES])
    coordinates = Prior(config.of_fit("mc").priors).coordinates(points)
    probe = Probe.of(coordinates, np.arange(len(points)), np.random.default_rng(0))
    points = points[probe.rows]
    events = read_events(root / f"catalogs/snr{options.cut}/events.h5")
    injections = read_injections(root / "injections/injections.h5", cut)

    print(" " * 34 + "".join(f"{name:>9}" for name in NAMES))
    own = MonteCarlo.of(events, injections)(points)
    smoothed = KernelDensity.of(events, injections)(points).log_likelihood
    show("kde less mc", probe.response @ (smoothed - own.log_likelihood))
    with TemporaryDirectory() as folder:
        scratch, values = Path(folder) / "scratch.h5", [own.log_likelihood]
        for seed in range(config.seed + 1, config.seed + 1 + options.catalogues):
            make_catalog(root / "public", cut, scratch, seed=seed)
            values.append(MonteCarlo.of(read_events(scratch), injections)(points).log_likelihood)
        show(f"rms over {len(values)} catalogues", np.std(values @ probe.response.T, 0, ddof=1))
        show("  the fit's own estimate", fit.diagnostics["shift_from_samples"])

        values = [-own.n_expected]
        for seed in range(config.seed + 1, config.seed + 1 + options.campaigns):
            other = read_injections(
                inject(config.model_copy(update={"seed": seed}), root, scratch), cut
            )
            values.append(MonteCarlo.of(events, other).selection(points).log_likelihood)
        show(f"rms over {len(values)} campaigns", np.std(values @ probe.response.T, 0, ddof=1))
        show("  the fit's own estimate", fit.diagnostics["shift_from_injections"])


if __name__ == "__main__":
    main()
