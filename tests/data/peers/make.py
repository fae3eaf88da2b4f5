"""Write the files beside this one, from made-up samples, with the real bilby and PESummary.

uv run --isolated --no-project --with bilby --with pesummary --with pip python make.py
"""

import json
from pathlib import Path

import bilby
import h5py
import numpy as np
import pandas as pd
from bilby.core.prior import Constraint, PowerLaw, Uniform
from bilby.gw import prior as gw
from pesummary.gw.file.formats.pesummary import write_pesummary

steps = np.linspace(0, 1, 120)
samples = {
    "chirp_mass": 25 + 10 * steps,
    "mass_ratio": 0.95 - 0.5 * steps**2,
    "luminosity_distance": 500 + 4000 * steps,
}
bounds = {"mass_1": Constraint(5, 100), "mass_2": Constraint(5, 100)}
plain = bounds | {
    "chirp_mass": Uniform(20, 40),
    "mass_ratio": Uniform(0.125, 1),
    "luminosity_distance": PowerLaw(2, 100, 5000, name="luminosity_distance"),
}
usual = bounds | {
    "chirp_mass": gw.UniformInComponentsChirpMass(20, 40),
    "mass_ratio": gw.UniformInComponentsMassRatio(0.125, 1),
    "luminosity_distance": gw.UniformSourceFrame(100, 5000, name="luminosity_distance"),
}


def save(label: str, columns: dict, priors: dict, extension: str) -> None:
    table, priors = pd.DataFrame(columns), bilby.core.prior.PriorDict(priors)
    result = bilby.result.Result(
        label, ".", search_parameter_keys=[*priors], priors=priors, posterior=table, meta_data={}
    )
    result.outdir = "."
    result.save_to_file(f"{label}.{extension}", overwrite=True, extension=extension)


for extension in "json", "hdf5":
    save("bilby-plain", samples, plain, extension)
    save("bilby-usual", samples, usual, extension)
    hyper = {"H0": 60 + 20 * steps, "mmin": 4 + steps, "lamb": 3 - steps, "log_prior": steps}
    save("bilby-population", hyper, {"H0": Uniform(20, 200)}, extension)

for name, form in ("pesummary.h5", "hdf5"), ("pesummary.json", "json"):
    write_pesummary(
        list(samples),
        np.column_stack(list(samples.values())).tolist(),
        label="C01:Test",
        filename=f"whole-{name}",
        hdf5=form == "hdf5",
        priors={"analytic": {"C01:Test": {k: str(v) for k, v in usual.items()}}},
    )

# Without PESummary's record of the machine and its user.
with h5py.File("whole-pesummary.h5") as whole, h5py.File("pesummary.h5", "w") as file:
    whole.copy("C01:Test", file)
analysis = json.loads(Path("whole-pesummary.json").read_text())["C01:Test"]
Path("pesummary.json").write_text(json.dumps({"C01:Test": analysis}))
for path in Path().glob("whole-*"):
    path.unlink()

# bilby's own densities, per unit chirp mass, mass ratio and Mpc.
densities = {
    name: sum(priors[k].ln_prob(v) for k, v in samples.items())
    for name, priors in (("plain", plain), ("usual", usual))
}
pd.DataFrame(samples | densities).to_csv("expected.csv", index=False)
