"""Check the strain's JAX path against its CPU kernel, and time both, on JAX's default device.

python benchmarks/strain_gpu.py
"""

import time

import numpy as np

from sirenmdc.detector.network import NETWORKS
from sirenmdc.detector.source import Sources
from sirenmdc.pipeline.runtime.devices import device, share_machine
from sirenmdc.simulate.strain import sampler
from sirenmdc.simulate.strain.kernel import CpuKernel
from sirenmdc.simulate.strain.kernel_jax import JaxKernel
from sirenmdc.simulate.strain.posterior import Posterior
from sirenmdc.simulate.strain.reduction import reduce_source, strain_norm
from sirenmdc.simulate.strain.sites import Sites

share_machine(1)
rng, sites = np.random.default_rng(0), Sites.of(NETWORKS["et-2l"])
source = Sources(*np.array([[60, 41, 5, 0.9, 0.7, 0.8, 0.8, 0.05, 1.6, 0.3, -0.2]]).T)
posterior = Posterior(reduce_source(source, sites, rng), strain_norm(source, sites), CpuKernel)
with np.errstate(all="ignore"):
    run = sampler.Run(posterior, 2048, rng)
    run.temper()
kernels = {"numba, one core": run.kernel, f"JAX, {device()}": JaxKernel(*run.kernel)}
first, second = (posterior.densities(kernel, run.points).likelihood for kernel in kernels.values())
print(f"over a posterior, the two ln L differ by {abs(first - second).max():.1e} at most")
for name, kernel in kernels.items():
    for copies in 1, 32:
        kernel(points := np.tile(run.points, copies))
        start = time.perf_counter()
        for _ in range(10):
            kernel(points)
        each = (time.perf_counter() - start) / 10 / points.shape[1]
        print(f"{name}: {1e9 * each:.0f} ns a particle, {points.shape[1]} at once")
