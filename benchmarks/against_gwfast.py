"""Time S/N, Fisher matrices and injections beside GWFAST 1.1.2, in one run.

python benchmarks/against_gwfast.py

Both sides are timed warm, on the same sources from the paper-like population, with both cores.
GWFAST is given the best of several batch sizes for its S/N, and forward-mode derivatives for its
Fisher matrices, which are hundreds of times as fast as those that it ships with.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from sirenmdc.detector import gwfast
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.simulate.injections import BLOCK, Campaign
from sirenmdc.simulate.response import Response
from sirenmdc.simulate.sources import draw_sources


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snr-batches", type=int, nargs="+", default=[100, 400, 1600])
    batches = vars(parser.parse_args())
    engine = Engine.of("jax", NETWORKS["et-2l"])
    sources = draw_sources(Population.at(PAPER_LIKE), 0, range(6400))
    campaign = Campaign(engine.network, Response.build(engine), 20, 4 * BLOCK, 0)
    ours = {
        "snr": warm_seconds(lambda: engine.snr(sources)) / 6400,
        "fisher": warm_seconds(lambda: engine.fisher(sources.take(slice(640)))) / 640,
        "injection": warm_seconds(lambda: [campaign.found(i) for i in range(4)]) / campaign.count,
    }
    command = [
        gwfast.interpreter(),
        "-I",
        Path(__file__).with_name("gwfast_side.py"),
        gwfast.WORKER,
    ]
    with gwfast.request(engine.network, sources) as request:
        question = json.dumps(request | batches).encode()
        done = subprocess.run(command, input=question, stdout=subprocess.PIPE, check=True)
    theirs = json.loads(done.stdout.splitlines()[-1])
    for task, peer in ("snr", "SNR"), ("injection", "SNR"), ("fisher", "FisherMatr"):
        each = ", ".join(f"{1e3 * value:.4g} at {size}" for size, value in theirs[peer].items())
        ratio = min(theirs[peer].values()) / ours[task]
        print(f"{task}: {1e3 * ours[task]:.3g} ms; GWFAST's {peer}: {each}; ratio {ratio:.0f}")


if __name__ == "__main__":
    main()
