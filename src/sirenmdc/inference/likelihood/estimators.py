"""The estimator on every sample that each method's posterior is that of, or is checked against."""

from sirenmdc.choices import Method
from sirenmdc.inference.likelihood.kde import KernelDensity
from sirenmdc.inference.likelihood.mc import MonteCarlo

ESTIMATORS: dict[str, type[MonteCarlo]] = {
    Method.MC: MonteCarlo,
    Method.KDE: KernelDensity,
    Method.LATENT: MonteCarlo,
}
