"""Write gwpopulation's joint mass densities at a few points.

uv run --isolated --no-project --with gwpopulation --with pandas python make_masses.py
"""

import numpy as np
import pandas as pd
from gwpopulation.models import mass

m1 = np.array([8.0, 10.0, 12.0, 20.0, 33.0, 37.0, 45.0, 80.0])
q = np.array([0.9, 0.8, 0.95, 0.4, 0.7, 0.9, 0.2, 0.5])
common = {"beta": 1.1, "mmin": 5.1, "mmax": 87, "delta_m": 4.8}
peaks = {"alpha": 3.4, "lam": 0.04, "lam_1": 0.6, "mpp_1": 10, "sigpp_1": 1.5}
peaks |= {"mpp_2": 36.44, "sigpp_2": 3.6}
broken = {"alpha_1": 3.4, "alpha_2": 6, "break_fraction": (38 - 5.1) / (87 - 5.1)}
models = {
    "twopeaks": (mass.MultiPeakSmoothedMassDistribution, peaks),
    "brokenpowerlaw": (mass.BrokenPowerLawSmoothedMassDistribution, broken),
}
table = {"m1": m1, "m2": q * m1}
for name, (model, values) in models.items():
    density = model(normalization_shape=(8000, 2000))
    table[name] = density({"mass_1": m1, "mass_ratio": q}, **common, **values) / m1
pd.DataFrame(table).to_csv("gwpopulation.csv", index=False)
