"""Other pipelines' posteriors of the hyperparameters."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.special import softmax

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange.containers import Columns, Tree, attribute, opened
from sirenmdc.io.hdf5 import text
from sirenmdc.models.parameters import Parameter, ordered
from sirenmdc.randomness import generator

OTHER_NAMES = {
    "H0": "H_0 hubble_constant",
    "Om0": "Om Omega_m Omega_m0 OmegaM Om_0",
    "alpha": "alpha_1",
    "beta": "beta_q",
    "delta_m": "deltam",
    "m_low": "mmin m_min ml mminbh",
    "m_high": "mmax m_max mh mmaxbh",
    "mu_g": "mpp muMass mu_m mu_peak mu_g_high mpp_2 mu2_g",
    "sigma_g": "sigpp sigmaMass sigma_m sigma_peak sigma_g_high sigpp_2 sigma2_g",
    "lambda_g": "lam lambda_peak lambdaPeak",
    "gamma": "lamb",
    "kappa": "Madau_k",
    "z_p": "zp z_peak Madau_zp",
    "R0": "R_0 rate",
    "w0": "w_0",
    "wa": "w_a",
    "Xi0": "Xi_0",
    "n": "nXi0",
    "mu_g_low": "mpp_1 mu1_g",
    "sigma_g_low": "sigpp_1 sigma1_g",
    "lambda_g_low": "lam_1 lambda1",
}
"""Those of icarogw, CHIMERA, gwpopulation, pymcpop-gw and gwcosmo."""
_HELPERS = {
    "weight": "weights wt",
    "log_weight": "log_weights logweight logweights logwt log_wt logw log_w ln_weight",
    "break_fraction": "b",
    "log_10_rate": "",
}
MAX_SAMPLES = 20_000


def read_hyperposterior(
    path: Path,
    parameters: Mapping[str, Parameter],
    renames: Mapping[str, str] = {},
    fixed: Mapping[str, float] = {},
) -> dict[str, Array]:
    """Samples with equal weights, of those of the parameters that the file has.

    `renames` takes a column's name to ours, or to "" to leave the column out.
    """
    spellings = {k: OTHER_NAMES.get(k, "") for k in parameters} | _HELPERS
    ours = {other.lower(): k for k, others in spellings.items() for other in others.split()}
    ours |= {name.lower(): name for name in spellings}
    ours |= {theirs.lower(): ours.get(name.lower(), name) for theirs, name in renames.items()}
    with opened(path, list(ours)) as tree:
        columns, origins = _columns(tree), dict[str, str]()
        for theirs in columns:
            name = ours.get(theirs.lower(), "")
            if name and origins.setdefault(name, theirs) != theirs:
                raise UserError(
                    f"{path}: {origins[name]} and {theirs} both stand for {name}; "
                    f"remove one, or give --rename {theirs}="
                )
        for theirs in set(map(str.lower, renames)) - set(map(str.lower, columns)):
            raise UserError(f"{path} has no column {theirs} to rename; check its spelling")
        samples = {name: columns[theirs].ravel() for name, theirs in origins.items()}
    if len(set(map(len, samples.values()))) > 1:
        raise UserError(f"{path}: its columns differ in length; give one value of each a sample")
    for name, value in fixed.items():
        if name in samples:
            raise UserError(f"{path} has samples of {name}; leave out --fixed {name}")
        samples[name] = np.full(max(map(len, samples.values()), default=0), value)
    is_gwpopulation = origins.get("z_p") == "z_peak" and "z_peak" not in renames
    if is_gwpopulation := is_gwpopulation and "kappa" in origins:
        if "gamma" not in samples:
            raise UserError(f"{path}: gwpopulation's kappa needs gamma; give --fixed gamma=VALUE")
        # Our kappa under its spelling of z_p would otherwise be changed without a word.
        print(
            f"note: {path} has z_peak, so its kappa is read as gwpopulation's, gamma + kappa; "
            "if it is not, give --rename z_peak=z_p",
            file=sys.stderr,
        )
    samples, log_weight = _in_our_conventions(samples, is_gwpopulation)
    wanted = {*parameters, *renames.values()} - set(_HELPERS)
    samples = {name: samples[name] for name in ordered(samples) if name in wanted}
    if not any(map(len, samples.values())):
        raise UserError(f"{path} has no samples of {', '.join(parameters)}; rename its columns")
    for name, column in samples.items():
        low, high = parameters[name].valid if name in parameters else (-1e100, 1e100)
        if not (good := (column >= low) & (column <= high)).all():
            raise UserError(
                f"{path}: sample {good.argmin()} has {origins.get(name, name)} = "
                f"{column[good.argmin()]:g}; {name} must be a number in {low:g} to {high:g}"
            )
    rows = _equal_weights(path, log_weight + np.zeros(len(column)))
    return {name: column[rows] for name, column in samples.items()}


def _columns(tree: Tree) -> Columns:
    if (names := attribute("hyperparameters", tree)) is not None:  # popsummary
        table = np.asarray(tree["posterior/hyperparameter_samples"])
        return Columns(dict(zip(map(text, names), table.T, strict=True)))
    places = "posterior", "posterior_samples", "samples"
    return Columns(next((tree[name] for name in places if name in tree), tree))


def _in_our_conventions(given: dict[str, Array], is_gwpopulation: bool) -> tuple[dict, Array]:
    derived = {}
    if is_gwpopulation and {"gamma", "kappa"} <= set(given):
        given["kappa"] = given["kappa"] - given["gamma"]  # Its kappa is the sum of the slopes.
    if "log_10_rate" in given:
        derived["R0"] = 10 ** given["log_10_rate"]
    if {"break_fraction", "m_low", "m_high"} <= set(given):
        span = given["m_high"] - given["m_low"]
        derived["m_break"] = given["m_low"] + given["break_fraction"] * span
    with np.errstate(divide="ignore", invalid="ignore"):
        log_weight = (
            given["log_weight"] if "log_weight" in given else np.log(given.get("weight", 1))
        )
    return derived | given, log_weight


def _equal_weights(path: Path, log_weight: Array) -> Array:
    if not (np.all(log_weight < np.inf) and np.isfinite(log_weight).any()):
        raise UserError(f"{path}: the weights must be numbers, none negative and not all zero")
    weight = softmax(log_weight)
    count = min(round(1 / (weight @ weight)), MAX_SAMPLES)
    marks = (np.arange(count) + generator(0, "weights").uniform(0.01, 0.99)) / count
    return np.searchsorted(np.cumsum(weight), marks)
