"""CHIMERA's half of against_chimera.py. It runs in CHIMERA's environment."""

import json
import sys
import time

import CHIMERA
import h5py
import jax.numpy as jnp
import numpy as np
from CHIMERA.data import theta_inj_det, theta_pe_det

COORDINATES = {"m1det": "mass_1_det", "m2det": "mass_2_det", "dL": "luminosity_distance"}
RENAMED = {"lambda_g": "lambda_peak", "z_p": "zp"}

with h5py.File(sys.argv[1]) as file:
    shape, cut, years = (
        (len(file["offsets"]) - 1, -1),
        *map(file.attrs.get, ("snr_cut", "observing_time_yr")),
    )
    columns = {
        k: jnp.asarray(file[name][:].reshape(shape), float) for k, name in COORDINATES.items()
    }
    prior = jnp.exp(jnp.asarray(file["log_prior"][:].reshape(shape), float))
    events = theta_pe_det(**columns, pe_prior=prior)
with h5py.File(sys.argv[2]) as file:
    found, total = file["snr"][:] > cut, float(file.attrs["total_generated"])
    columns = {k: jnp.asarray(file[name][:][found], float) for k, name in COORDINATES.items()}
    density = jnp.exp(jnp.asarray(file["log_draw_density"][:][found], float))
    injections = theta_inj_det(**columns, p_draw=density)

points = [{RENAMED.get(k, k): v for k, v in point.items()} for point in json.load(sys.stdin)]
cosmology = CHIMERA.cosmo.flrw(z_max=100.0)
models = cosmology, CHIMERA.mass.plp(), CHIMERA.rate.madau_dickinson()
population = CHIMERA.population(*models, Tobs=float(years), scale_free=False)
ranges = {name: [f(point[name] for point in points) for f in (min, max)] for name in ("H0", "Om0")}
grids = CHIMERA.compute_z_grids(cosmology, events, cosmo_prior=ranges)
selection = CHIMERA.selection_function(injections, total)
likelihood = CHIMERA.hyperlikelihood(events, grids, population, selection)

values, times = [], []
for point in points:
    began = time.perf_counter()
    values.append(float(np.asarray(likelihood(**point))))
    times.append(time.perf_counter() - began)
    print(f"CHIMERA: {times[-1]:.2f} s", file=sys.stderr)
print(json.dumps({"log_likelihood": values, "seconds": times}))
