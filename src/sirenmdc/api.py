"""The documented Python interface: likelihoods, forecasts, and the bases of users' models."""

from sirenmdc.arrays import namespace
from sirenmdc.errors import UserError
from sirenmdc.models.component import parameter, smooth_vector, vector
from sirenmdc.models.expansion import Expansion, FlatLCDM
from sirenmdc.models.mass import Mass, SmoothedMass
from sirenmdc.models.parameters import PAPER_LIKE
from sirenmdc.models.population import Population
from sirenmdc.models.power_law_peak import PowerLawPeak
from sirenmdc.models.propagation import Propagation
from sirenmdc.models.rate import Madau, Rate
from sirenmdc.models.registry import Model
from sirenmdc.models.splines import Spline
from sirenmdc.pipeline.forecasting import forecast
from sirenmdc.pipeline.likelihood import Likelihood
from sirenmdc.report.results import Posterior

__all__ = [
    "PAPER_LIKE",
    "Expansion",
    "FlatLCDM",
    "Likelihood",
    "Madau",
    "Mass",
    "Model",
    "Population",
    "Posterior",
    "PowerLawPeak",
    "Propagation",
    "Rate",
    "SmoothedMass",
    "Spline",
    "UserError",
    "forecast",
    "namespace",
    "parameter",
    "smooth_vector",
    "vector",
]
