"""The names that the config and the command line both accept."""

from enum import StrEnum

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
"""Of a method or a variant: safe in a path, a figure and a spreadsheet."""
MAX_LENSING_SCALE = 2.0
"""Up to this, a farther source still appears farther at any given quantile of magnification."""


class Method(StrEnum):
    MC = "mc"
    KDE = "kde"
    LATENT = "latent"


class Sampler(StrEnum):
    AUTO = "auto"
    HMC = "hmc"
    SMC = "smc"
    EMCEE = "emcee"
    POCOMC = "pocomc"
    GIBBS = "gibbs"
    NUTS = "nuts"


LATENT_SAMPLERS = Sampler.GIBBS, Sampler.NUTS


class Backend(StrEnum):
    JAX = "jax"
    GWFAST = "gwfast"


class Pipeline(StrEnum):
    ICAROGW = "icarogw"
    CHIMERA = "chimera"
    PYMCPOP = "pymcpop-gw"


class Results(StrEnum):
    POPSUMMARY = "popsummary"
    ARVIZ = "arviz"
    CSV = "csv"
