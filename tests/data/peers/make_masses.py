"""Write gwpopulation's joint mass densities at a few points.

uv run --isolated --no-project --with gwpopulation --with pandas python make_masses.py
"""

import numpy as np
import pandas as pd
from gwpopulation.models import mass
from gwpopulation.utils import powerlaw, truncnorm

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


def broken_two_peaks(m1, m2):
    """The GWTC-4.0 default at its published medians, put together from gwpopulation's pieces."""
    window = mass.BaseSmoothedMassDistribution.smoothing

    def primary(m):
        fraction = (35.6 - 5.06) / (300 - 5.06)
        power_law = mass.double_power_law_primary_mass(m, 1.73, 4.51, 5.06, 300, fraction)
        lower = truncnorm(m, mu=9.76, sigma=0.65, high=300, low=5.06)
        upper = truncnorm(m, mu=32.8, sigma=3.9, high=300, low=5.06)
        return (0.361 * power_law + 0.586 * lower + 0.053 * upper) * window(m, 5.06, 300, 4.32)

    def secondary(m, heavier):
        return powerlaw(m, 1.17, high=heavier, low=3.55) * window(m, 3.55, heavier, 4.91)

    grid = np.geomspace(5.06, 300, 200_001)
    lighter = np.linspace(3.55, m1, 200_001)
    conditional = secondary(m2, m1) / np.trapezoid(secondary(lighter, m1), lighter)
    return primary(m1) / np.trapezoid(primary(grid), grid) * conditional


pairs = [(5.6, 4.5), (6.5, 6.0), (8.0, 4.2), (9.5, 7.0), (11.0, 10.0), (20.0, 5.0), (33.0, 30.0)]
pairs += [(37.0, 20.0), (55.0, 50.0), (120.0, 90.0), (280.0, 150.0)]
rows = [(*pair, broken_two_peaks(*pair)) for pair in pairs]
pd.DataFrame(rows, columns=["m1", "m2", "density"]).to_csv("broken-two-peaks.csv", index=False)
