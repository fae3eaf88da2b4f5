"""GWFAST's half of against_gwfast.py. It runs in GWFAST's environment."""

import json
import runpy
import sys
import time
from collections.abc import Callable

import numpy as np
from gwfast.network import DetNet

request = json.load(sys.stdin)
signals = runpy.run_path(sys.argv[1])["signals"]


def network(*, tuned: bool) -> DetNet:
    return DetNet(dict(enumerate(signals(request["network"], tuned=tuned))), verbose=False)


def per_source(work: Callable, sizes: list[int]) -> dict[int, float]:
    result = {}
    for size in sizes:
        for _ in range(2):  # The first call compiles.
            batch = {name: np.array(values[:size]) for name, values in request["sources"].items()}
            began = time.perf_counter()
            np.asarray(work(batch))
            result[size] = (time.perf_counter() - began) / size
        print(f"{work.__name__}, {size} at a time: {result[size]:.3g} s each", file=sys.stderr)
    return result


times = {
    "SNR": per_source(network(tuned=False).SNR, request["snr_batches"]),
    "FisherMatr": per_source(network(tuned=True).FisherMatr, [96]),
}
print("\n" + json.dumps(times))
