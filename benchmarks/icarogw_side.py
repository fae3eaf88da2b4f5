"""icarogw's half of against_icarogw.py. It runs in icarogw's environment, on exported files."""

import json
import sys
from contextlib import redirect_stdout

import h5py

RENAMED = {"m_low": "mmin", "m_high": "mmax", "lambda_g": "lambda_peak", "z_p": "zp"}
Z_MAX = 1000.0
"""Its grid must reach the farthest injection under every cosmology that is tried."""


def arguments(group: h5py.Group) -> tuple[dict, object]:
    names = "mass_1", "mass_2", "luminosity_distance"
    return {name: group[name][:] for name in names}, group["prior"][:]


with redirect_stdout(sys.stderr):
    import icarogw
    from icarogw import posterior_samples, wrappers

    with h5py.File(f"{sys.argv[1]}/events.h5") as file:
        events = {k: posterior_samples.posterior_samples(*arguments(v)) for k, v in file.items()}
    with h5py.File(f"{sys.argv[1]}/injections.h5") as file:
        totals = file.attrs["ntotal"], file.attrs["Tobs"]
        injections = icarogw.injections.injections(*arguments(file), *totals)
    rate = icarogw.rates.CBC_vanilla_rate(
        wrappers.FlatLambdaCDM_wrap(Z_MAX),
        wrappers.m1m2_conditioned_lowpass(wrappers.massprior_PowerLawPeak()),
        wrappers.rateevolution_Madau(),
    )
    # Every sample is used, and its guards are off, as they are in `loglike`.
    likelihood = icarogw.likelihood.hierarchical_likelihood(
        posterior_samples.posterior_samples_catalog(events),
        injections,
        rate,
        nparallel=max(event.nsamples for event in events.values()),
        neffPE=-1,
        neffINJ=-1,
    )
    values = []
    for point in json.load(sys.stdin):
        likelihood.parameters.update({RENAMED.get(k, k): v for k, v in point.items()})
        values.append(likelihood.log_likelihood())
print(json.dumps(values))
