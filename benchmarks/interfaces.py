"""Time every rule, every command and the Python interface, on inputs unlike the presets'.

python benchmarks/interfaces.py DIR [PART]...      a part is a challenge's name, or `commands`
"""

import argparse
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from watching import COMMAND, watch

from sirenmdc.api import PAPER_LIKE, Likelihood, Posterior, forecast
from sirenmdc.config import resources
from sirenmdc.detector.source import with_nuisance

ELSEWHERE = {"H0": 90, "Om0": 0.45, "alpha": 2.4, "beta": 3, "mu_g": 28, "gamma": 1.2, "z_p": 3}
CHALLENGES = {
    "30-events": ({}, ["observing_time_yr=0.003"]),
    "narrow-peak": ({"sigma_g": 0.5, "lambda_g": 0.15}, []),
    "sharp-edge": ({"delta_m": 0.05}, []),
    "triangle-elsewhere": (ELSEWHERE, ["network=et-triangle", "observing_time_yr=0.1"]),
    "tenfold": ({}, ["observing_time_yr=0.5", "injections.count=1.5e7"]),
    "sleeping-lensed": (ELSEWHERE, ["duty_cycle=0.7", "lensing=true", "observing_time_yr=0.1"]),
    "spline": ({"mu_g": 31}, ["fit.model.mass=spline", "methods=[mc]"]),
    "strain": ({}, ["observing_time_yr=0.005", "pe.model=strain", "methods=[mc]"]),
}
"""How each differs from the paper-like point, and from the demo preset."""
CUT = 60


def run_arguments(name: str, folder: Path) -> list[Any]:
    values, settings = CHALLENGES[name]
    common = ["blind=false", f"snr_cuts=[{CUT}]", "fixed_Om0=null"]
    common.append(f"fiducial.values={PAPER_LIKE | values}")
    overrides = [f"--set={setting}" for setting in common + settings]
    return ["run", resources.preset("demo"), "--out", folder / name, *overrides]


def challenge(name: str, folder: Path) -> None:
    print(f"\n{name}", flush=True)
    with (folder / f"{name}.log").open("w") as log:
        watch(run_arguments(name, folder), stdout=log, stderr=log)
    for fit in map(Posterior.read, sorted((folder / name).glob("fits/*/*/posterior.h5"))):
        said = fit.attributes
        outcome = said.get("failure") or f"{fit.diagnostics['likelihood_calls']} calls"
        print(f"{fit.name}: {said['n_events']} events, {said['wall_time_s']:.0f} s, {outcome}")


def timed(label: str, work: Callable[[], Any]) -> Any:
    began = time.perf_counter()
    result = work()
    print(f"{label:36}{time.perf_counter() - began:9.3f} s", flush=True)
    return result


def command(label: str, *arguments: Any) -> None:
    line = [*COMMAND, *map(str, arguments)]
    done = timed(label, lambda: subprocess.run(line, capture_output=True, text=True))
    if done.returncode:
        print(f"  status {done.returncode}: {done.stderr[-300:]}")


def on_challenge(name: str, folder: Path, out: Path) -> None:
    root = folder / name
    events, injections = root / f"catalogs/snr{CUT}/events.h5", root / "injections/injections.h5"
    fitted, data = root / f"fits/snr{CUT}/mc/posterior.h5", ["--events", events]
    data += ["--injections", injections]
    points = pd.DataFrame(Posterior.read(fitted).samples)[:100]
    points.to_csv(out / "points.csv", index=False)
    print(f"\non {name}")
    command("run, with nothing to do", *run_arguments(name, folder))
    command("unblind", "unblind", root / "submission.zip", "--out", out / "unblinded")
    command("catalog", "catalog", root / "public", "--cut", CUT, "--out", out / "events.h5")
    for method in "mc", "kde":
        options = "--method", method, "--points", out / "points.csv", "--out", out / "l.csv"
        command(f"loglike {method}, 100 points", "loglike", *data, *options)
    for form in "icarogw", "chimera", "pymcpop-gw":
        command(f"export {form}", "export", "--format", form, *data, "--out", out / form)
    for form in "popsummary", "arviz", "csv":
        options = "--posterior", fitted, "--out", out / f"posterior.{form}"
        command(f"export {form}", "export", "--format", form, *options)
    options = "--distance-unit", "mpc", "--out", out / "imported.h5"
    command("import icarogw", "import", out / "icarogw/events.h5", *options)
    options = "--challenge", root / "public", "--cut", CUT, "--team", "t", "--out", out / "entry.h5"
    command("submit", "submit", out / "posterior.csv", *options)
    likelihood = timed("Likelihood.from_files", lambda: Likelihood.from_files(events, injections))
    timed("its first call", partial(likelihood, PAPER_LIKE))
    timed("one more", partial(likelihood, PAPER_LIKE))
    timed("100 points", partial(likelihood, points))
    timed("its first gradient", partial(likelihood.gradient, PAPER_LIKE))
    timed("one more", partial(likelihood.gradient, PAPER_LIKE))
    if name == "30-events":
        command("fit", "fit", *data, "--config", resources.preset("demo"), "--out", out / "fit.h5")
        command("bench --calls-only", "bench", root, "--calls-only")
        (root / "bench.h5").unlink()


def on_sources(count: int, out: Path) -> None:
    rng = np.random.default_rng(count)
    mass = np.exp(rng.uniform(np.log(8), np.log(300), count))
    others = mass * rng.uniform(0.2, 0.99, count), rng.uniform(0.5, 40, count)
    sources = with_nuisance(mass, *others, rng.random((count, 8)))
    pd.DataFrame(sources._asdict()).to_csv(out / "sources.csv", index=False)
    for name, suffix in ("snr", "csv"), ("fisher", "h5"):
        command(f"{name}, {count} sources", name, out / "sources.csv", "--out", out / f"o.{suffix}")


def forecasts(out: Path) -> None:
    cuts = [f"--cut={cut}" for cut in (15, 25, 45, 80)]
    command("forecast, one case", "forecast", "--cut=45", "--out", out / "one")
    command("forecast, 8 cases", "forecast", *cuts, "--years=2", "--years=7", "--out", out / "8")
    options = "--cut=45", "--set=fit.model.mass=spline", "--out", out / "spline"
    command("forecast of a spline", "forecast", *options)
    timed("api.forecast, one case", partial(forecast, cuts=[45]))


def commands(folder: Path) -> None:
    out = folder / f"commands-{time.time():.0f}"
    out.mkdir()
    command("--help", "--help")
    command("init", "init", out)
    command("keygen", "keygen", "--out", out)
    forecasts(out)
    for count in 10, 10_000:
        on_sources(count, out)
    for name in "30-events", "tenfold":
        (out / name).mkdir()
        on_challenge(name, folder, out / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", default=[*CHALLENGES, "commands"])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        commands(options.folder) if part == "commands" else challenge(part, options.folder)


if __name__ == "__main__":
    main()
