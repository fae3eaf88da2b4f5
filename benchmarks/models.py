"""Recover every other model by all three methods, and time its calls beside the standard one's.

python benchmarks/models.py DIR

Three open challenges of about 1,000 events each take two of the models at a time. The parameters
that are not listed below are fixed at their true values, so that the new ones are measured.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from against_chimera import seconds

from sirenmdc.api import PAPER_LIKE, Model
from sirenmdc.inference.likelihood.compression import compress
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.io.events import read_events
from sirenmdc.io.injections import read_injections
from sirenmdc.models.registry import BUILT_IN, STANDARD

TRUE = PAPER_LIKE | {"w0": -0.7, "wa": -0.5, "Xi0": 1.6, "n": 2.0, "mu_z": 3.0}
TRUE |= {"mu_g_low": 12.0, "sigma_g_low": 1.0, "lambda_g_low": 0.6, "alpha_2": 6.0, "m_break": 35.0}
CHALLENGES = {
    Model("wcdm", mass="two-peaks"): "w0 mu_g mu_g_low sigma_g_low lambda_g_low lambda_g",
    Model("w0wa", mass="broken-power-law"): "w0 wa alpha alpha_2 m_break",
    Model(propagation="xi0-n", mass="moving-peak"): "Xi0 n mu_g mu_z sigma_g",
}
SIZE = {"observing_time_yr": 0.1, "snr_floor": 60, "snr_cuts": [60], "pe": {"samples": 1000}}
SIZE |= {"injections": {"count": 2_000_000}, "fit": {"effective_samples": 400}, "blind": False}


def recover(model: Model, free: list[str], root: Path) -> bool:
    values = {name: TRUE[name] for name in model.names}
    priors = {name: value for name, value in values.items() if name not in [*free, "gamma", "R0"]}
    config = SIZE | {"fiducial": {"model": model._asdict(), "values": values}, "priors": priors}
    (root / "config.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-m", "sirenmdc", "run", root / "config.yaml", "--out", root]
    subprocess.run(command, check=True)
    summary = json.loads((root / "report/summary.json").read_text())
    print("| | truth |", *(f"`{fit['method']}` |" for fit in summary["fits"]))
    for name in free:
        found = (fit["parameters"][name] for fit in summary["fits"])
        print(
            f"| `{name}` | {TRUE[name]:g} |",
            *(f"{p['median']:.2f} ± {p['std']:.2f} |" for p in found),
        )
    verdict = {name: answer["passed"] for name, answer in summary["verdict"].items()}
    print(model, verdict, summary["verdict"]["truth"]["rows"], summary["failed_fits"], flush=True)
    return False not in verdict.values()


def time_calls(root: Path) -> None:
    events = read_events(root / "catalogs/snr60/events.h5")
    injections, rng = (
        read_injections(root / "injections/injections.h5", 60),
        np.random.default_rng(0),
    )
    others = (Model(**{part: name}) for part in BUILT_IN for name in BUILT_IN[part])
    times = {}
    for model in dict.fromkeys([STANDARD, *(m for m in others if set(m.names) <= set(TRUE))]):
        points = [TRUE[k] for k in model.names] * rng.normal(1, 0.02, (1000, len(model.names)))
        full = MonteCarlo.of(events, injections, model=model)
        compressed = compress(full, points[:32], 1, rng)
        times[model] = np.array([seconds(full, points, 16, 9), seconds(compressed, points, 16, 60)])
        print(*model, "full and compressed, ms:", (1e3 * times[model]).round(3), end=" ")
        print("ratios:", (times[model] / times[STANDARD]).round(2), flush=True)


def main() -> None:
    roots, passed = [Path(sys.argv[1]) / model.mass for model in CHALLENGES], []
    for root, (model, free) in zip(roots, CHALLENGES.items(), strict=True):
        root.mkdir(parents=True, exist_ok=True)
        for shared in "detector", "injections":  # They do not depend on the universe.
            if (roots[0] / shared).exists() and not (root / shared).exists():
                shutil.copytree(roots[0] / shared, root / shared)
        passed.append(recover(model, free.split(), root))
    time_calls(roots[0])
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
