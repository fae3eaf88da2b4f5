"""CHIMERA's half of against_chimera.py. It runs in CHIMERA's environment, on exported files."""

import json
import sys
import time

import CHIMERA
import h5py
import jax
import numpy as np
from CHIMERA.data import load_gw_pe_samples, load_injection_data

RENAMED = {"lambda_g": "lambda_peak", "z_p": "zp"}

files = f"{sys.argv[1]}/events.h5", f"{sys.argv[1]}/injections.h5"
events = load_gw_pe_samples(files[0], ["m1det", "m2det", "dL", "pe_prior"])
injections = load_injection_data(files[1])
with h5py.File(files[0]) as first, h5py.File(files[1]) as second:
    years, total = first.attrs["observing_time_yr"], float(second.attrs["total_generated"])

points = [{RENAMED.get(k, k): v for k, v in point.items()} for point in json.load(sys.stdin)]
finer = int(sys.argv[2])  # than its defaults
cosmology = CHIMERA.cosmo.flrw(z_max=100.0, z_grid_res=1500 * finer)
models = cosmology, CHIMERA.mass.plp(grid_res=1000 * finer), CHIMERA.rate.madau_dickinson()
population = CHIMERA.population(*models, Tobs=float(years), scale_free=False)
ranges = {name: [f(point[name] for point in points) for f in (min, max)] for name in ("H0", "Om0")}
grids = CHIMERA.compute_z_grids(cosmology, events, cosmo_prior=ranges, z_int_res=300 * finer)
selection = CHIMERA.selection_function(injections, total)
# Its default kernel takes the spread of the bins for that of the samples, and is that much wider.
bandwidth = None if finer == 1 else 0.4 / finer
likelihood = CHIMERA.hyperlikelihood(events, grids, population, selection, bw_method=bandwidth)

values, times = [], []
for point in points:
    began = time.perf_counter()
    values.append(float(np.asarray(likelihood(**point))))
    times.append(time.perf_counter() - began)
print(json.dumps({"log_likelihood": values, "seconds": times, "device": jax.default_backend()}))
