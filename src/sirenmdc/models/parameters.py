"""The standard hyperparameters: names, units, default priors and where the model holds."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Bounds = Mapping[str, tuple[float, float]]
NAME_OF_PARAMETER = r"[A-Za-z][A-Za-z0-9_]{0,39}"


class Parameter(NamedTuple):
    symbol: str  # TeX
    unit: str
    prior: tuple[float, float]  # uniform; Table 1 of the study
    valid: tuple[float, float]  # no prior or value may leave this range
    origin: float = 0.0  # ln(value - origin) is a coordinate in which posteriors are simple
    drawn: tuple[float, float] | None = None  # uniform, for a secret universe
    neutral: float | None = None  # at which a model with it is the same as one without
    vector: str = ""  # the name of the vector of which it is an element, or the scale

    @property
    def span(self) -> tuple[float, float]:
        """The range of the default prior, or the valid one if by default the value is fixed."""
        return self.prior if self.prior[0] < self.prior[1] else self.valid


PARAMETERS = {
    "H0": Parameter(r"H_0", "km/s/Mpc", (20.0, 200.0), (5.0, 500.0)),
    "Om0": Parameter(r"\Omega_{\rm m,0}", "", (0.01, 0.99), (0.001, 1.0), -0.1),
    "alpha": Parameter(r"\alpha", "", (1.5, 12.0), (-15.0, 15.0), -30.0),
    "beta": Parameter(r"\beta", "", (-4.0, 12.0), (-15.0, 15.0), -30.0),
    "delta_m": Parameter(r"\delta_m", "M☉", (0.01, 10.0), (0.0, 20.0), -5.0),
    "m_low": Parameter(r"m_{\rm low}", "M☉", (2.0, 10.0), (1.0, 15.0)),
    "m_high": Parameter(r"m_{\rm high}", "M☉", (50.0, 200.0), (35.0, 1000.0)),
    "mu_g": Parameter(r"\mu_g", "M☉", (20.0, 50.0), (15.0, 200.0)),
    "sigma_g": Parameter(r"\sigma_g", "M☉", (0.4, 10.0), (0.2, 50.0)),
    "lambda_g": Parameter(r"\lambda_g", "", (0.01, 0.99), (0.0, 1.0), -0.02),
    "gamma": Parameter(r"\gamma", "", (0.0, 15.0), (-10.0, 20.0), -11.0),
    "kappa": Parameter(r"\kappa", "", (0.0, 20.0), (0.0, 30.0), -3.0),
    "z_p": Parameter(r"z_p", "", (0.0, 5.0), (0.0, 20.0), -1.0),
    "R0": Parameter(r"R_0", "Gpc⁻³ yr⁻¹", (0.01, 100.0), (1e-6, 1e6)),
}
NAMES = tuple(PARAMETERS)

PAPER_LIKE = {
    "H0": 64.8,
    "Om0": 0.23,
    "alpha": 3.4,
    "beta": 1.1,
    "delta_m": 4.8,
    "m_low": 5.1,
    "m_high": 87.0,
    "mu_g": 36.44,
    "sigma_g": 3.6,
    "lambda_g": 0.04,
    "gamma": 2.7,
    "kappa": 3.0,
    "z_p": 2.0,
    "R0": 19.66,
}
"""A universe with the study's counts, for open challenges, tests and benchmarks."""


def ordered(names: Iterable[str]) -> list[str]:
    """The standard ones first, then the others by the alphabet, and R0 last."""
    return sorted(names, key=lambda k: (k == "R0", NAMES.index(k) if k in NAMES else len(NAMES), k))


def check_value(name: str, value: float, parameter: Parameter) -> None:
    low, high = parameter.valid
    if not low <= value <= high:
        raise ValueError(f"{name} = {value:g} is outside the model's range, {low:g} to {high:g}")
