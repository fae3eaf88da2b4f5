"""Events' posterior samples, from the layouts that docs/exchange.md lists."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.exchange import gwinferno, pe_priors
from sirenmdc.exchange.containers import Columns, Tree, about, as_text, attribute, record_tables
from sirenmdc.exchange.pe_priors import ADVICE, Stated
from sirenmdc.io.catalogs import Draws, first_fault, seem_in_gpc, seem_in_mpc
from sirenmdc.io.documents import parse_json
from sirenmdc.io.hdf5 import text
from sirenmdc.io.weights import WEIGHT_NAMES, log_weights

PER_GPC = {"gpc": 1.0, "mpc": 1000.0}
_MASS_1 = ("mass_1_det", "mass_1_detector", "m1_detector_frame_Msun", "m1det", "mass_1")
_MASS_2 = tuple(name.replace("1", "2") for name in _MASS_1)
_DISTANCES = {"luminosity_distance_Mpc": "mpc", "luminosity_distance_Gpc": "gpc"}
GROUPINGS = ("event", "event_name", "event_id", "name")
COLUMNS = (
    *_MASS_1, *_MASS_2, *_DISTANCES, "luminosity_distance", "dL", "chirp_mass", "mass_ratio",
    "prior", "log_prior", "log_likelihood", *WEIGHT_NAMES,
)  # fmt: skip
_DL2 = {"luminosity_distance": Stated.from_option("dl2"), "mass_1": Stated("Uniform")}
_DL2["mass_2"] = Stated("Uniform")
_NOT_POSTERIOR = r"(.*_)?(priors?|injections?)(_.*)?"
"""The names of the tables that lie beside an event's samples, and are not events."""
_NAME_OF_EVENT = r"(GW|S|ev|event)?[-_ ]?\d.*"
_LEAST_LOG_WEIGHT = -60.0
"""Against the heaviest sample's. Lighter ones count for nothing, and would overflow a prior."""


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


def read_events(path: Path, tree: Tree, options: Options) -> Iterator[tuple[str, Draws]]:
    """Each event's name and samples."""
    with about(path):
        for event in _events(path, tree, options):
            with about(f"event {event.name}"):
                yield event.name, _draws(event, options)


def _events(path: Path, tree: Tree, options: Options) -> Iterator[_Event]:
    found = re.search(r"GW\d{6}(_\d{6})?", path.name)
    name = found[0] if found else path.name.partition(".")[0]
    groups = {key: node for key, node in tree.items() if isinstance(node, Mapping)}
    if runs := [key for key in groups if "posterior_samples" in groups[key]]:
        yield _pesummary(name, path, {key: groups[key] for key in runs}, options)
    elif runs := [
        key for key in record_tables(tree, ["m1_detector_frame_Msun"]) if key.endswith("_posterior")
    ]:
        yield _Event(name, Columns(np.asarray(tree[_chosen(runs, options.label)])), "mpc", _DL2)
    elif tables := _records(tree, groups):
        if options.label or not all(re.fullmatch(_NAME_OF_EVENT, key, re.I) for key in tables):
            label = _chosen(list(tables), options.label)
            is_event = re.fullmatch(_NAME_OF_EVENT, label, re.I)
            tables = {label if is_event else name: tables[label]}
        for key, table in tables.items():
            yield _table(key, Columns(table), attribute("distance_unit", table, tree))
    elif options.label:
        raise UserError("it has no labels to choose among; leave out --label")
    elif "posterior" in tree and "priors" in tree:
        yield _bilby(name, tree)
    elif "param" in tree or "pe_data" in groups:
        for key, columns in gwinferno.events(groups.get("pe_data", tree)):
            yield _table(key, Columns(columns), "gpc")
    elif "posteriors" in tree:
        prior = tree["posteriors"].get("pe_prior", tree.get("prior/dL"))
        arrays = *(tree["posteriors"][key] for key in ("m1det", "m2det", "dL")), prior
        weights = {k: v for k, v in tree["posteriors"].items() if k.lower() in WEIGHT_NAMES}
        yield from _rows(name, arrays, tree.get("properties/gwnames"), weights)
    elif "m1d_samples" in tree:
        keys = "m1d_samples", "m2d_samples", "dL_samples"
        arrays = *(tree[key] for key in keys), tree.get("dL_PE_prior")
        yield from _rows(name, arrays, tree.get("allNames"), {})
    else:
        tables = {key: node for key, node in groups.items() if set(COLUMNS) & set(node)}
        tables = _posteriors(tables)
        unit = attribute("distance_unit", tree)
        for key, table in (tables or {name: tree}).items():
            yield _table(key, Columns(table), unit)


def _records(tree: Tree, groups: Mapping[str, Tree]) -> dict[str, Any]:
    """Return the tables of records at the top of the file, or each alone in a group."""
    if "posterior" in groups and "priors" in tree:  # bilby's
        return {}
    wanted = *_MASS_1, "chirp_mass"
    tables = _posteriors(record_tables(tree, wanted))
    for key, group in _posteriors(groups).items():
        # There may be a group for each event, and to open all of their columns would be slow.
        inside = _posteriors(record_tables(group, wanted, skipped=COLUMNS))
        tables |= {key if len(inside) == 1 else f"{key}/{k}": table for k, table in inside.items()}
    return tables


def _posteriors(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {k: table for k, table in tables.items() if not re.fullmatch(_NOT_POSTERIOR, k, re.I)}


def _chosen(labels: list[str], label: str | None) -> str:
    matches = [known for known in labels if label is None or known.lower() == label.lower()]
    if len(matches) != 1:
        lack = "it has several analyses" if label is None else f"it has no label {label!r}"
        raise UserError(f"{lack}; give --label, one of {', '.join(labels)}")
    return matches[0]


def _pesummary(name: str, path: Path, runs: Mapping[str, Tree], options: Options) -> _Event:
    """A `Mixed` analysis pools the samples of its siblings, and records no prior of its own."""
    label = _chosen(list(runs), options.label)
    priors = _analytic(runs[label])
    if "mixed" in label.lower() and "luminosity_distance" not in priors:
        priors = _common_priors(runs, options)
    # Reweighting leaves the record of the prior as it was.
    marks = runs[label].get("meta_data", {}).get("meta_data", {})
    is_reweighted = re.search(r"(?<![a-z])cosmo(?![a-z])", path.name.lower()) or (
        "reweighting" in marks and "comoving" in as_text(marks["reweighting"])
    )
    if is_reweighted and priors.get("luminosity_distance", Stated("PowerLaw")).kind == "PowerLaw":
        priors["luminosity_distance"] = Stated.from_option("source-frame")
    return _Event(name, Columns(runs[label]["posterior_samples"]), "mpc", _flat_by_default(priors))


def _analytic(run: Tree) -> dict[str, Stated]:
    return _stated(run.get("priors", {}).get("analytic", {}))


def _flat_by_default(priors: dict[str, Stated]) -> dict[str, Stated]:
    """The releases' analyses that state a prior on the distance alone are flat in the masses."""
    lacks_masses = "luminosity_distance" in priors and not any("mass" in key for key in priors)
    return _DL2 | priors if lacks_masses else priors


def _common_priors(runs: Mapping[str, Tree], options: Options) -> dict[str, Stated]:
    """Return the priors that a file's analyses agree on, of those that state any."""
    stated = {label: _flat_by_default(_analytic(run)) for label, run in runs.items()}
    stated = {label: priors for label, priors in stated.items() if "luminosity_distance" in priors}
    first, *others = list(stated.values()) or [{}]
    if all(pe_priors.are_alike(first, other) for other in others):
        return first
    if options.prior:
        return {}
    raise UserError(
        f"it states no prior, and those of {' and '.join(stated)} differ; "
        f"choose one of them with --label, or {ADVICE}"
    )


def _bilby(name: str, tree: Tree) -> _Event:
    priors = tree["priors"]
    priors = priors if isinstance(priors, Mapping) else parse_json(as_text(priors), "its prior")
    return _Event(name, Columns(tree["posterior"]), "mpc", _stated(priors.get("content", priors)))


def _stated(priors: Tree) -> dict[str, Stated]:
    wanted = (name for name in priors if "mass" in name or name == "luminosity_distance")
    return {name: Stated.from_file(priors[name]) for name in wanted}


def _rows(stem: str, arrays: tuple[Any, ...], names: Any, weights: Tree) -> Iterator[_Event]:
    """Of (event, sample) arrays, whose short rows end in NaN or in an infinite prior."""
    for index in range(len(arrays[0])):
        *values, prior = (None if one is None else np.asarray(one[index], float) for one in arrays)
        is_padding = np.isnan(np.array(values)).all(axis=0) | (
            prior is not None and prior == np.inf
        )
        count = len(np.trim_zeros(~is_padding, "b"))
        columns = dict(zip(("m1det", "m2det", "dL"), np.array(values)[:, :count], strict=True))
        columns |= {key: array[index][:count] for key, array in weights.items()}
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
    return _Event(name, columns, unit and text(unit).lower(), {}, log_prior)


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
    log_weight = log_weights(columns)
    given = [x for x in (mass_1, mass_2, distance, event.log_prior, log_weight) if x is not None]
    if any(np.shape(column) != (distance.size,) for column in given):
        raise UserError("its samples must be columns of one length; give each event its own table")
    draws = Draws(mass_1, mass_2, distance / PER_GPC[unit], np.zeros(len(distance)))
    _check(draws)
    _check_unit(draws)
    log_prior = _log_prior(event, draws, options)
    log_prior = log_prior + np.log(PER_GPC[unit]) * (event.log_prior is not None)
    draws = draws._replace(log_density=log_prior)
    if log_weight is not None:
        draws = _weighted(draws, log_weight)
    _check(draws)
    return draws


def _weighted(draws: Draws, log_weight: Array) -> Draws:
    """Divide the prior by the weights, scaled to a mean of 1.

    The likelihood averages rate / prior over the samples, so this makes it the weighted average.
    """
    kept = log_weight - log_weight.max() > _LEAST_LOG_WEIGHT
    draws, log_weight = Draws(*(column[kept] for column in draws)), log_weight[kept]
    log_mean = logsumexp(log_weight) - np.log(len(log_weight))
    return draws._replace(log_density=draws.log_density - (log_weight - log_mean))


def _check_unit(draws: Draws) -> None:
    mass_1, mass_2, distance, _ = draws
    advice = "correct --distance-unit, or the file"
    if seem_in_mpc(mass_2, distance):
        median = np.median(distance)
        raise UserError(f"its distance of {median:.4g} Gpc must be in Mpc; {advice}")
    if seem_in_gpc(mass_1, distance):
        median = 1000 * np.median(distance)
        raise UserError(f"its distance of {median:.4g} Mpc must be in Gpc; {advice}")


def _check(draws: Draws) -> None:
    if fault := first_fault(draws):
        raise UserError(f"sample {fault[0]} has {fault[1]}; mend or remove it")


def _log_prior(event: _Event, draws: Draws, options: Options) -> Array:
    option, stated = options.prior, event.priors.get("luminosity_distance")
    if event.log_prior is not None:
        if option:
            raise UserError("it has its own prior for each sample; leave out --prior")
        return event.log_prior
    if option and stated and not options.is_alone and not option.is_like(stated):
        raise UserError(f"its prior is {stated.kind}, unlike --prior; import it apart, and merge")
    of_distance = (option or stated) if options.is_alone else (stated or option)
    of_masses = pe_priors.log_mass_prior(event.priors, *draws[:2])
    if of_distance is None or (of_masses is None and not option):
        raise UserError(f"the prior of its samples is missing; {ADVICE}")
    log_prior = pe_priors.log_distance_prior(of_distance, draws.luminosity_distance)
    return log_prior if of_masses is None else log_prior + of_masses
