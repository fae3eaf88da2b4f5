"""Other pipelines' posteriors of the hyperparameters."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.special import softmax

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange.containers import Columns, Tree, about, attribute, opened, record_tables
from sirenmdc.io.hdf5 import text
from sirenmdc.io.limits import check_posterior_size
from sirenmdc.io.weights import WEIGHT_NAMES, log_weights
from sirenmdc.models.parameters import Parameter, ordered
from sirenmdc.randomness import generator

OTHER_NAMES = {
    "H0": "H_0 hubble_constant",
    "Om0": "Om Omega_m Omega_m0 OmegaM Om_0",
    "alpha": "alpha_1 alpha1",
    "beta": "beta_q",
    "delta_m": "deltam delta_m1 delta_m_1",
    "m_low": "mmin m_min ml mminbh m1_low mlow_1",
    "m_high": "mmax m_max mh mmaxbh",
    "mu_g": "mpp muMass mu_m mu_peak mu_g_high mpp_2 mu2_g mu2",
    "sigma_g": "sigpp sigmaMass sigma_m sigma_peak sigma_g_high sigpp_2 sigma2_g sigma2",
    "lambda_g": "lam lambda_peak lambdaPeak",
    "gamma": "lamb",
    "kappa": "Madau_k",
    "z_p": "zp z_peak Madau_zp",
    "R0": "R_0 rate",
    "w0": "w_0",
    "wa": "w_a",
    "Xi0": "Xi_0",
    "n": "nXi0",
    "mu_g_low": "mpp_1 mu1_g mu1",
    "sigma_g_low": "sigpp_1 sigma1_g sigma1",
    "lambda_g_low": "lam_1 lambda1",
    "m_low_2": "m2_low mlow_2",
    "delta_m_2": "delta_m2",
    "alpha_2": "alpha2",
    "m_break": "mb break_mass",
}
"""Those of icarogw, CHIMERA, gwpopulation, pymcpop-gw and gwcosmo."""
_HELPERS = {
    "break_fraction": "b",
    "log_10_rate": "",
    "power_law_share": "lambda0 lam_0",
    "upper_peak_share": "lambda2 lam_2",
} | dict.fromkeys(WEIGHT_NAMES, "")
"""Columns that are no parameters of ours, but from which some follow."""
_LOWER_PEAK_SHARES = ("lambda1", "lam_1")
MAX_SAMPLES = 20_000


def read_hyperposterior(
    path: Path,
    parameters: Mapping[str, Parameter],
    renames: Mapping[str, str] = {},
    fixed: Mapping[str, float] = {},
    min_effective: int = 0,
) -> dict[str, Array]:
    """Samples with equal weights, of those of the parameters that the file has.

    `renames` takes a column's name to ours, or to "" to leave it out. A file with fewer than
    `min_effective` effective samples, with the copies of a sample counted as one, is refused.
    """
    spellings = {k: OTHER_NAMES.get(k, "") for k in parameters} | _HELPERS
    ours = {other.lower(): k for k, others in spellings.items() for other in others.split()}
    ours |= {name.lower(): name for name in spellings}
    ours |= {theirs.lower(): ours.get(name.lower(), name) for theirs, name in renames.items()}
    with opened(path, list(ours)) as tree:
        columns, origins = _columns(tree, list(ours)), dict[str, str]()
        for theirs in columns:
            name = ours.get(theirs.lower(), "")
            if name and origins.setdefault(name, theirs) != theirs:
                raise UserError(
                    f"{path}: {origins[name]} and {theirs} both stand for {name}; "
                    f"remove one, or give --rename {theirs}="
                )
        for theirs in set(map(str.lower, renames)) - set(map(str.lower, columns)):
            raise UserError(f"{path} has no column {theirs} to rename; check its spelling")
        for theirs in origins.values():
            check_posterior_size(np.size(columns.table[theirs]), path)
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
    with about(path):
        log_weight = log_weights(samples)
        samples = _in_our_conventions(samples, is_gwpopulation)
        if origins.get("lambda_g_low", "").lower() in _LOWER_PEAK_SHARES:
            samples |= _from_absolute_shares(samples)
    wanted = {*parameters, *renames.values()} - set(_HELPERS)
    samples = {name: samples[name] for name in ordered(samples) if name in wanted}
    if not any(map(len, samples.values())):
        raise UserError(f"{path} has no samples of {', '.join(parameters)}; rename its columns")
    for name, column in samples.items():
        with about(path):
            _check_range(name, origins.get(name, name), column, parameters.get(name))
    table = np.column_stack(list(samples.values()))
    weight = softmax(np.zeros(len(table)) if log_weight is None else log_weight)
    if (effective := _effective_samples(table, weight)) < min_effective:
        raise UserError(
            f"{path} has {effective} effective samples, counting the copies of a sample as one, "
            f"and needs {min_effective}; sample for longer"
        )
    rows = _equal_weights(weight)
    return {name: column[rows] for name, column in samples.items()}


def _columns(tree: Tree, known: list[str]) -> Columns:
    if (names := attribute("hyperparameters", tree)) is not None:  # popsummary
        table = np.asarray(tree["posterior/hyperparameter_samples"])
        return Columns(dict(zip(map(text, names), table.T, strict=True)))
    places = "posterior", "posterior_samples", "samples"
    node = next((tree[name] for name in places if name in tree), tree)
    records = record_tables(node, known) if isinstance(node, Mapping) else {}
    return Columns(next(iter(records.values())) if len(records) == 1 else node)


def _in_our_conventions(given: dict[str, Array], is_gwpopulation: bool) -> dict[str, Array]:
    derived = {}
    if is_gwpopulation and {"gamma", "kappa"} <= set(given):
        given["kappa"] = given["kappa"] - given["gamma"]  # Its kappa is the sum of the slopes.
    if "log_10_rate" in given:
        derived["R0"] = 10 ** given["log_10_rate"]
    if {"break_fraction", "m_low", "m_high"} <= set(given):
        span = given["m_high"] - given["m_low"]
        derived["m_break"] = given["m_low"] + given["break_fraction"] * span
    return derived | given


def _from_absolute_shares(given: dict[str, Array]) -> dict[str, Array]:
    """Convert the weights of a power law and two peaks that sum to 1, if the file has those.

    pymcpop-gw and the LVK's GWTC-4 fits give them so. Without the first or the last, `lambda1` and
    `lam_1` are CHIMERA's and gwpopulation's: the lower peak's part of both peaks, as ours is.
    """
    lower = given["lambda_g_low"]
    if "upper_peak_share" in given:
        peaks = lower + given["upper_peak_share"]
    elif "power_law_share" in given:
        peaks = 1 - given["power_law_share"]
    else:
        return {}
    if "lambda_g" in given or not np.allclose(
        peaks + given.get("power_law_share", 1 - peaks), 1, atol=0.01
    ):
        raise UserError(
            "the weights of its power law and two peaks fit no convention that we know; "
            "drop those that are not ours with --rename THEIRS="
        )
    # Rounding in a text file can take a share just past 1.
    share = np.minimum(lower / np.maximum(peaks, 1e-300), 1)
    return {"lambda_g": np.minimum(peaks, 1), "lambda_g_low": share}


def _check_range(name: str, theirs: str, column: Array, parameter: Parameter | None) -> None:
    """Refuse a column that cannot be this parameter, as one in another unit would be.

    Another pipeline's prior may reach past the range in which our model holds. So only the median
    must lie in that range, and the samples within its width of it, where they have a meaning.
    """
    low, high = parameter.valid if parameter else (-1e100, 1e100)
    is_signed = low < 0 or name == "kappa"  # A difference of two slopes, in gwpopulation's terms.
    least = 2 * low - high if is_signed else low / 10 if name == "H0" else 0
    most = high if (low >= 0 and high == 1) else 2 * high - low
    if not (good := (column >= least) & (column <= most)).all():
        raise UserError(
            f"sample {good.argmin()} has {theirs} = {column[good.argmin()]:g}; "
            f"{name} must be a number in {least:g} to {most:g}"
        )
    if not low <= (median := np.median(column)) <= high:
        raise UserError(
            f"the median of {theirs} is {median:g}, and {name} must lie in {low:g} to {high:g}; "
            "check its unit and its meaning"
        )


def _effective_samples(table: Array, weight: Array) -> int:
    """Return Kish's (sum w)^2 / sum w^2 over the distinct rows, for weights that sum to 1."""
    _, distinct = np.unique(table, axis=0, return_inverse=True)
    merged = np.bincount(distinct.ravel(), weight)
    return round(1 / float(merged @ merged))


def _equal_weights(weight: Array) -> Array:
    """Choose rows by systematic resampling."""
    count = min(round(1 / (weight @ weight)), MAX_SAMPLES)
    marks = (np.arange(count) + generator(0, "weights").uniform(0.01, 0.99)) / count
    return np.searchsorted(np.cumsum(weight), marks)
