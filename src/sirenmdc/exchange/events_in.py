"""Events' posterior samples, from the layouts that docs/exchange.md lists."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange import pe_priors
from sirenmdc.exchange.containers import Columns, Tree, as_text, attribute
from sirenmdc.exchange.pe_priors import ADVICE, COSMOLOGIES, Stated
from sirenmdc.io.catalogs import Draws, first_fault
from sirenmdc.io.hdf5 import text

PER_GPC = {"gpc": 1.0, "mpc": 1000.0}
_MASS_1 = ("mass_1_det", "mass_1_detector", "m1_detector_frame_Msun", "m1det", "mass_1")
_MASS_2 = tuple(name.replace("1", "2") for name in _MASS_1)
_DISTANCES = {"luminosity_distance_Mpc": "mpc", "luminosity_distance_Gpc": "gpc"}
GROUPINGS = ("event", "event_name", "event_id", "name")
COLUMNS = (
    *_MASS_1, *_MASS_2, *_DISTANCES, "luminosity_distance", "dL", "chirp_mass", "mass_ratio",
    "prior", "log_prior", "log_likelihood", "weight", "weights",
)  # fmt: skip
_DL2 = {"luminosity_distance": Stated.from_option("dl2"), "mass_1": Stated("Uniform")}
_DL2["mass_2"] = Stated("Uniform")


class Options(NamedTuple):
    """What a file may leave unsettled."""

    label: str | None = None
    prior: Stated | None = None  # of the distance
    unit: str | None = None
    is_alone: bool = True  # only then does `prior` replace one that the file states


class _Event(NamedTuple):
    name: str
    columns: Columns
    unit: str | None
    priors: Mapping[str, Stated] = {}
    log_prior: Array | None = None  # per unit of the file's own distance
    weight: Array | None = None


def read_events(path: Path, tree: Tree, options: Options) -> Iterator[tuple[str, Draws]]:
    """Each event's name and samples."""
    with _about(path):
        for event in _events(path, tree, options):
            with _about(f"event {event.name}"):
                yield event.name, _draws(event, options)


@contextmanager
def _about(subject: Path | str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None


def _events(path: Path, tree: Tree, options: Options) -> Iterator[_Event]:
    found = re.search(r"GW\d{6}(_\d{6})?", path.name)
    name = found[0] if found else path.name.partition(".")[0]
    groups = {key: node for key, node in tree.items() if isinstance(node, Mapping)}
    if runs := [key for key in groups if "posterior_samples" in groups[key]]:
        yield _pesummary(name, path, tree[_chosen(runs, options.label)], options)
    elif runs := [key for key in tree if key.endswith("_posterior") and key not in groups]:
        yield _Event(name, Columns(np.asarray(tree[_chosen(runs, options.label)])), "mpc", _DL2)
    elif options.label:
        raise UserError("it has no labels to choose among; leave out --label")
    elif "posterior" in tree and "priors" in tree:
        yield _bilby(name, tree)
    elif "param" in tree:
        yield from _gwinferno(tree)
    elif "posteriors" in tree:
        prior = tree["posteriors"].get("pe_prior", tree.get("prior/dL"))
        arrays = *(tree["posteriors"][key] for key in ("m1det", "m2det", "dL")), prior
        yield from _rows(name, arrays, tree.get("properties/gwnames"))
    elif "m1d_samples" in tree:
        keys = "m1d_samples", "m2d_samples", "dL_samples"
        arrays = *(tree[key] for key in keys), tree.get("dL_PE_prior")
        yield from _rows(name, arrays, tree.get("allNames"))
    else:
        tables = {key: node for key, node in groups.items() if set(COLUMNS) & set(node)}
        unit = attribute("distance_unit", tree)
        for key, table in (tables or {name: tree}).items():
            yield _table(key, Columns(table), unit)


def _chosen(labels: list[str], label: str | None) -> str:
    matches = [known for known in labels if label is None or known.lower() == label.lower()]
    if len(matches) != 1:
        lack = "it has several analyses" if label is None else f"it has no label {label!r}"
        raise UserError(f"{lack}; give --label, one of {', '.join(labels)}")
    return matches[0]


def _pesummary(name: str, path: Path, run: Tree, options: Options) -> _Event:
    priors = _stated(run.get("priors", {}).get("analytic", {}))
    # Reweighting leaves the record of the prior as it was.
    marks = run.get("meta_data", {}).get("meta_data", {})
    is_reweighted = re.search(r"(?<![a-z])cosmo(?![a-z])", path.name.lower()) or (
        "reweighting" in marks and "comoving" in as_text(marks["reweighting"])
    )
    if is_reweighted and priors.get("luminosity_distance", Stated("PowerLaw")).kind == "PowerLaw":
        priors["luminosity_distance"] = Stated.from_option("source-frame")
    if "luminosity_distance" in priors and not any("mass" in key for key in priors):
        priors = _DL2 | priors  # The releases' merged analyses state none, and are flat.
    return _Event(name, Columns(run["posterior_samples"]), "mpc", priors)


def _bilby(name: str, tree: Tree) -> _Event:
    priors = tree["priors"]
    priors = priors if isinstance(priors, Mapping) else json.loads(as_text(priors))
    return _Event(name, Columns(tree["posterior"]), "mpc", _stated(priors.get("content", priors)))


def _stated(priors: Tree) -> dict[str, Stated]:
    wanted = (name for name in priors if "mass" in name or name == "luminosity_distance")
    return {name: Stated.from_file(priors[name]) for name in wanted}


def _gwinferno(tree: Tree) -> Iterator[_Event]:
    """Its masses are in the source frame, and its prior is per unit m1, q and z."""
    cosmology = COSMOLOGIES["planck15"]
    rows = [text(b"".join(row) if np.ndim(row) else row) for row in tree["param"]]
    for name in (name for name in tree if name != "param" and np.ndim(tree[name]) == 2):
        given = dict(zip(rows, np.asarray(tree[name], float), strict=True))
        z, mass_1 = given["redshift"], given["mass_1"]
        mass_2 = given["mass_2"] if "mass_2" in given else mass_1 * given["mass_ratio"]
        distance = cosmology.luminosity_distance(z)
        columns = {"mass_1": mass_1 * (1 + z), "mass_2": mass_2 * (1 + z), "dL": distance}
        jacobian = mass_1 * (1 + z) ** 2 * cosmology.distance_slope(z, distance)
        log_prior = _log(given["prior"] / jacobian) if "prior" in given else None
        yield _Event(name, Columns(columns), "gpc", {}, log_prior)


def _rows(stem: str, arrays: tuple[Any, ...], names: Any) -> Iterator[_Event]:
    """Of (event, sample) arrays, whose short rows end in NaN or in an infinite prior."""
    for index in range(len(arrays[0])):
        *values, prior = (None if one is None else np.asarray(one[index], float) for one in arrays)
        is_padding = np.isnan(np.array(values)).all(axis=0) | (
            prior is not None and prior == np.inf
        )
        count = len(np.trim_zeros(~is_padding, "b"))
        columns = dict(zip(("m1det", "m2det", "dL"), np.array(values)[:, :count], strict=True))
        name = f"{stem}-{index}" if names is None else text(names[index])
        yield _Event(
            name, Columns(columns), "gpc", {}, None if prior is None else _log(prior[:count])
        )


def _table(name: str, columns: Columns, unit: Any) -> _Event:
    unit = next((_DISTANCES[key] for key in _DISTANCES if key in columns), unit)
    log_prior = _log(columns["prior"]) if "prior" in columns else columns.first("log_prior")
    if "log_prior" in columns and "log_likelihood" in columns:
        log_prior = None  # That of all a sampler's parameters, in its own coordinates.
    for key in (key for key in GROUPINGS if key in columns):
        if len(np.unique(np.asarray(columns.table[key]))) > 1:
            raise UserError(f"its column {key} names several events; give each a file of its own")
    weight = columns.first("weights", "weight")
    return _Event(name, columns, unit and text(unit).lower(), {}, log_prior, weight)


def _log(density: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(density)


def _draws(event: _Event, options: Options) -> Draws:
    columns = event.columns
    mass_1, mass_2 = columns.first(*_MASS_1), columns.first(*_MASS_2)
    if (mass_1 is None or mass_2 is None) and {"chirp_mass", "mass_ratio"} <= set(columns):
        q = columns["mass_ratio"]
        with np.errstate(divide="ignore", invalid="ignore"):
            mass_1 = columns["chirp_mass"] * (1 + q) ** 0.2 / q**0.6
        mass_2 = mass_1 * q
    distance = columns.first(*_DISTANCES, "luminosity_distance", "dL")
    if mass_1 is None or mass_2 is None or distance is None or not np.size(distance):
        raise UserError(
            "no samples of detector-frame masses and distance were found; "
            "name them mass_1, mass_2 and luminosity_distance"
        )
    if not (unit := event.unit or options.unit):
        raise UserError(
            "the unit of its distances is not stated; give --distance-unit Mpc or Gpc, "
            "or if these are injections, --total-generated"
        )
    given = [x for x in (mass_1, mass_2, distance, event.log_prior, event.weight) if x is not None]
    if any(np.shape(column) != (distance.size,) for column in given):
        raise UserError("its samples must be columns of one length; give each event its own table")
    draws = Draws(mass_1, mass_2, distance / PER_GPC[unit], np.zeros(len(distance)))
    _check(draws)
    log_prior = _log_prior(event, draws, options)
    log_prior = log_prior + np.log(PER_GPC[unit]) * (event.log_prior is not None)
    draws = draws._replace(log_density=log_prior)
    if event.weight is not None:
        weight = event.weight[kept := event.weight != 0]
        draws = Draws(*(column[kept] for column in draws))
        draws = draws._replace(log_density=draws.log_density - _log(weight / weight.mean()))
    _check(draws)
    return draws


def _check(draws: Draws) -> None:
    if fault := first_fault(draws):
        raise UserError(f"sample {fault[0]} has {fault[1]}; mend or remove it")


def _log_prior(event: _Event, draws: Draws, options: Options) -> Array:
    option, stated = options.prior, event.priors.get("luminosity_distance")
    if event.log_prior is not None:
        if option:
            raise UserError("it has its own prior for each sample; leave out --prior")
        return event.log_prior
    if option and stated and not option.is_like(stated) and not options.is_alone:
        raise UserError(f"its prior is {stated.kind}, unlike --prior; import it apart, and merge")
    of_distance = (option or stated) if options.is_alone else (stated or option)
    of_masses = pe_priors.log_mass_prior(event.priors, *draws[:2])
    if of_distance is None or (of_masses is None and not option):
        raise UserError(f"the prior of its samples is missing; {ADVICE}")
    log_prior = pe_priors.log_distance_prior(of_distance, draws.luminosity_distance)
    return log_prior if of_masses is None else log_prior + of_masses
