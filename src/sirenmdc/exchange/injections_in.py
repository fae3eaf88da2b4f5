"""Found injections, from the layouts that docs/exchange.md lists."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange.containers import Columns, Tree, about, attribute
from sirenmdc.exchange.cosmologies import PLANCK15_LAL
from sirenmdc.io.catalogs import Draws, first_fault, seem_in_gpc
from sirenmdc.io.hdf5 import text
from sirenmdc.io.weights import log_weights
from sirenmdc.models.cosmology import Cosmology
from sirenmdc.models.expansion import FlatLCDM

FAR, SNR = 1.0, 10.0
YEAR_S = 365.25 * 86400
_FACTORS = ("mass1_source", "mass2_source_GIVEN_mass1_source", "z")
_SEMIANALYTIC = "semianalytic_observed_phase_maximized_snr_net"
_OBSERVED = ("observed_phase_maximized_snr_net", "observed_snr_net")


class Options(NamedTuple):
    far: float | None = None  # per year
    snr_threshold: float | None = None  # for injections that no search has seen
    total_generated: float | None = None
    frame: str | None = None  # of CHIMERA's density
    snr_cut: float | None = None


def refuse_unused(path: Path, options: Any, *used: str) -> None:
    for name, value in options._asdict().items():
        if value is not None and name not in used:
            option = {"unit": "distance-unit"}.get(name, name.replace("_", "-"))
            raise UserError(f"--{option} does not apply to {path}; leave it out")


class Found(NamedTuple):
    draws: Draws
    total_generated: float | None
    observing_time_yr: float | None = None
    snr: Array | None = None  # None if they were found by other means than a cut on it


def read_injections(path: Path, tree: Tree, options: Options) -> Found | None:
    """None if the file is of no layout of injections."""
    used = ["snr_cut"]
    searched = options._replace(far=options.far or FAR, snr_threshold=options.snr_threshold or SNR)
    if "injections" in tree and "sampling_pdf" in Columns(tree["injections"]):
        found, used = _o3(path, tree, searched), ["far", "snr_threshold"]
    elif "events" in tree and any(k.startswith("lnpdraw") for k in Columns(tree["events"])):
        found, used = _o4(path, tree, searched), ["far", "snr_threshold"]
    elif "log_p_draw_nospin" in tree:
        found, used = _chimera(path, tree, options), ["snr_cut", "frame"]
    elif "m1d" in tree:
        draws = Draws(*(np.asarray(tree[k], float) for k in ("m1d", "m2d", "dL", "log_p_draw")))
        time = float(tree["Tobs"][0]) if "Tobs" in tree else None
        found = Found(draws, float(tree["Ngen"]), time)
    elif "prior" in tree and (total := _scalar("ntotal", tree) or options.total_generated):
        columns = Columns(tree)  # icarogw's arguments
        distance, density = columns["luminosity_distance"] / 1000, 1000 * columns["prior"]
        log_density = np.log(density) - _log_weight(path, columns)
        draws = Draws(columns["mass_1"], columns["mass_2"], distance, log_density)
        found = Found(draws, total, _scalar("Tobs", tree))
    else:
        return None
    refuse_unused(path, options, "total_generated", *used)
    found = found._replace(total_generated=options.total_generated or found.total_generated)
    if found.total_generated is None:
        raise UserError(f"{path} does not say how many were generated; give --total-generated")
    if not len(found.draws.log_density):
        raise UserError(f"{path}: no injection was found; raise --far, or lower --snr-threshold")
    if fault := first_fault(found.draws):
        raise UserError(f"{path}: found injection {fault[0]} has {fault[1]}; mend or remove it")
    if seem_in_gpc(found.draws.mass_1_det, found.draws.luminosity_distance):
        raise UserError(f"{path}: its distances must be in Gpc, where Mpc are due; convert them")
    return found


def _log_weight(path: Path, columns: Columns) -> Array:
    """An injection of weight w counts as w of them, so its density is divided by w."""
    with about(path):
        log_weight = log_weights(columns)
    return 0.0 if log_weight is None else log_weight


def _o3(path: Path, tree: Tree, options: Any) -> Found:
    group = tree["injections"]
    columns = Columns(group)
    passed = _passed([1 / options.far < columns[k] for k in columns if k.startswith("ifar")])
    if "name" in columns:  # O1 and O2 have no searches' results.
        is_searched = np.char.lower(np.asarray(group["name"]).astype("S")) == b"o3"
        passed = np.where(is_searched, passed, columns["optimal_snr_net"] > options.snr_threshold)
    log_density = np.log(columns["sampling_pdf"]) - _log_weight(path, columns)
    for spin in "12":
        magnitude = _magnitude(columns, spin)
        most = attribute(f"max_spin{spin}", group, tree) or _most(magnitude, (0.4, 0.998))
        if (own := columns.first(f"spin{spin}x_spin{spin}y_spin{spin}z_sampling_pdf")) is not None:
            most = np.median(1 / (4 * np.pi * magnitude**2 * own))
        log_density += np.log(4 * np.pi * magnitude**2 * most)
    draws = _in_detector_frame(columns, columns["redshift"], log_density, passed, "distance")
    return Found(draws, attribute("total_generated", group, tree), _years(group, tree))


def _o4(path: Path, tree: Tree, options: Any) -> Found:
    """Its spins are reweighted to those of the events' priors: isotropic, with even magnitudes."""
    columns = Columns(tree["events"])
    tests = [columns[k] < options.far for k in columns if re.search(r"(^|_)far(_|$)", k)]
    snr = columns.first(_SEMIANALYTIC, *_OBSERVED * (not tests))
    passed = _passed(tests + ([] if snr is None else [snr > options.snr_threshold]))
    terms = [name for name in columns if name.startswith("lnpdraw_mass1_source_mass2_source")][:1]
    if not terms:
        spins = r"lnpdraw_spin[12]_(magnitude|polar_angle|azimuthal_angle)"
        terms = [f"lnpdraw_{name}" for name in _FACTORS]
        terms += [name for name in columns if re.fullmatch(spins, name)]
    log_density = sum(columns[name] for name in terms) - _log_weight(path, columns)
    variables = " ".join(terms)
    for spin in (spin for spin in "12" if f"spin{spin}" in variables):
        magnitude = _magnitude(columns, spin)
        log_density += np.log(_most(magnitude, (0.4, 0.99, 0.998)))
        if f"spin{spin}x" in variables:
            log_density += np.log(4 * np.pi * magnitude**2)
            continue
        angle = columns.first(f"spin{spin}_polar_angle")
        angle = np.arccos(columns[f"spin{spin}z"] / magnitude) if angle is None else angle
        log_density += np.log((4 * np.pi if f"spin{spin}_azim" in variables else 2) / np.sin(angle))
    z = columns["redshift" if "redshift" in columns else "z"]
    draws = _in_detector_frame(columns, z, log_density, passed, "luminosity_distance")
    nodes = tree, tree["events"]
    return Found(draws, attribute("total_generated", *nodes), _years(*nodes))


def _chimera(path: Path, tree: Tree, options: Options) -> Found:
    columns, frame = Columns(tree), options.frame or attribute("density_frame", tree)
    if frame is None:
        raise UserError(
            f"{path}: CHIMERA's files hold a density in the source frame, and its loader takes one "
            "in the detector's; give --frame source or --frame detector"
        )
    z, distance, log_density = columns["z"], columns["dL"], columns["log_p_draw_nospin"]
    log_density = log_density - _log_weight(path, columns)
    if text(frame) == "source":
        log_density = log_density - np.log((1 + z) ** 2 * _slope(z, distance))
    draws = Draws(columns["m1src"] * (1 + z), columns["m2src"] * (1 + z), distance, log_density)
    return Found(draws, attribute("total_generated", tree), None, columns["SNR_net"])


def _scalar(name: str, tree: Tree) -> float | None:
    return float(np.asarray(tree[name])) if name in tree else attribute(name, tree)


def _passed(tests: list[Array]) -> Array:
    if not tests:
        raise ValueError("no false-alarm rate or observed S/N says which injections were found")
    return np.any(tests, axis=0)


def _magnitude(columns: Mapping[str, Array], spin: str) -> Array:
    if f"spin{spin}_magnitude" in columns:
        return columns[f"spin{spin}_magnitude"]
    return np.linalg.norm([columns[f"spin{spin}{axis}"] for axis in "xyz"], axis=0)


def _most(magnitude: Array, usual: tuple[float, ...]) -> float:
    """The least of the usual bounds on the spins that these keep to."""
    return next((bound for bound in usual if magnitude.max() <= bound + 1e-6), 1.0)


def _years(*nodes: Any) -> float | None:
    names = "analysis_time_s", "total_analysis_time", "analysis_time"
    return next((time / YEAR_S for k in names if (time := attribute(k, *nodes)) is not None), None)


def _in_detector_frame(
    columns: Columns, z: Array, log_density: Array, kept: Array, in_mpc: str
) -> Draws:
    z = z[kept]
    if in_mpc in columns:
        distance = columns[in_mpc][kept] / 1000
    else:
        distance = PLANCK15_LAL.luminosity_distance(z)
    slope = columns.first("dluminosity_distance_dredshift")
    slope = _slope(z, distance) if slope is None else slope[kept] / 1000
    masses = (columns[f"mass{index}_source"][kept] * (1 + z) for index in "12")
    return Draws(*masses, distance, log_density[kept] - np.log((1 + z) ** 2 * slope))  # type: ignore[call-arg]


def _slope(z: Array, distance: Array) -> Array:
    """d(dL)/dz, in the flat universe that the file's own redshifts and distances lie on."""
    from scipy.optimize import least_squares

    some = np.flatnonzero(np.isfinite(z + distance) & (z > 0))[:: max(1, len(z) // 500)]

    def misfit(values: Array) -> Array:
        return Cosmology(FlatLCDM(*values)).luminosity_distance(z[some]) / distance[some] - 1

    if not len(some):
        return z
    best = least_squares(misfit, [67.9, 0.3065], bounds=([20, 0.01], [200, 1]), x_scale=[70, 1])
    if abs(best.fun).max() > 3e-3:
        raise ValueError("its distances and redshifts fit no flat universe; are their units right?")
    return Cosmology(FlatLCDM(*best.x)).distance_slope(z, distance)
