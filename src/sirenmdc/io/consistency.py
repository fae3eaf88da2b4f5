"""Checks that a catalogue and its injections can be fitted together. None needs a model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.errors import UserError
from sirenmdc.io import checked, hdf5
from sirenmdc.io.catalogs import COORDINATES, Draws
from sirenmdc.io.documents import parse_json
from sirenmdc.io.events import EventsFile
from sirenmdc.io.files import sha256
from sirenmdc.io.repeats import Reader, find_repeat

_ROUNDING = 1e-6
"""An S/N that is stored in single precision may fall below its cut by this share."""


def check_pair(events: EventsFile, injections: Path) -> None:
    """Refuse a catalogue that is at odds with itself, or with the injections in that file."""
    with hdf5.reading(injections, "injections") as file:
        theirs, their_duty = _recorded_network(injections, file), _duty_cycles(injections, file)
        _check_true_cut(events, file)
    ours = network_of(events, injections.parent)
    if ours and theirs and _in_any_order(ours) != _in_any_order(theirs):
        raise UserError(
            f"{events.path} is of {network_name(ours)}, but {injections} is of another network, "
            f"{network_name(theirs)}; give injections that were made for the events' network"
        )
    if ours and theirs and (our_duty := duty_cycles_of(events)) != their_duty:
        raise UserError(
            f"{events.path} has a duty cycle of {our_duty or 1}, but {injections} has "
            f"{their_duty or 1}; give injections that were made for the events' downtime"
        )
    check_cut(events)
    with hdf5.reading(events.path, "events") as file:
        columns, offsets = [file[name] for name in COORDINATES], events.offsets

        def read(first: int, stop: int) -> list[Array]:
            return [column[offsets[first] : offsets[stop]] for column in columns]

        _refuse_repeat(f"{events.path}: ", offsets, read, events.names, observed_snr(events))


def check_distinct(events: Sequence[Draws], names: Sequence[str]) -> None:
    """Refuse events in memory among which one is given twice."""

    def read(first: int, stop: int) -> list[Array]:
        return [np.concatenate([one[axis] for one in events[first:stop]]) for axis in range(3)]

    _refuse_repeat("", np.cumsum([0, *(len(one[0]) for one in events)]), read, names, None)


def numbered(count: int) -> list[str]:
    """Return the names of events that have none of their own."""
    return [f"event-{index}" for index in range(count)]


def _refuse_repeat(
    place: str, offsets: Array, read: Reader, names: Sequence[str], snr: Array | None
) -> None:
    if repeat := find_repeat(offsets, read, names, snr):
        first, second = (f"{i} ({names[i]})" for i in (repeat.first, repeat.second))
        raise UserError(
            f"{place}events {first} and {second} are the same event twice, since "
            f"{repeat.evidence}; remove one of them"
        )


def observed_snr(events: EventsFile) -> Array | None:
    """Return each event's own S/N, if its file has them. NaN stands for one that is not known."""
    with hdf5.reading(events.path, "events") as file:
        if "snr" not in file:
            return None
        snr = file["snr"]
        if (
            getattr(snr, "shape", None) != (len(file["offsets"]) - 1,)
            or snr.dtype.kind not in "fiu"
        ):
            raise UserError(f"{events.path}: snr must hold one number for each event; mend it")
        return snr[: len(events)].astype(float)


def check_cut(events: EventsFile) -> None:
    """Refuse events that are fainter than the cut which a fit would apply to the injections."""
    snr = observed_snr(events)
    if snr is not None and len(below := np.flatnonzero(snr < events.snr_cut * (1 - _ROUNDING))):
        faintest = below[snr[below].argmin()]
        raise UserError(
            f"{events.path}: the snr of {len(below)} of its {len(events)} events is below its "
            f"snr_cut, {events.snr_cut:g}, down to {snr[faintest]:.6g} for "
            f"{events.names[faintest]}; remove them, or set snr_cut to the cut that was applied"
        )


def _check_true_cut(events: EventsFile, injections: h5py.File) -> None:
    """Refuse a catalogue that was cut well above the S/N that it states.

    If a share f of the detections lies between the stated cut and the faintest of N events, then
    none falls there with a chance of about exp(-N f). The injections have their own population,
    so f is taken to be a quarter of theirs, and the chance must be below exp(-20).
    """
    snr = observed_snr(events)
    if snr is None or not np.ptp(snr) > 0:
        return
    column = checked.columns(Path(injections.filename), injections, ["snr"])[0]
    found = column[: 2**20]
    found = found[found > events.snr_cut]
    if len(found) and len(snr) * np.mean(found < snr.min()) / 4 > 20:
        raise UserError(
            f"{events.path}: its snr_cut is {events.snr_cut:g}, but none of its {len(snr)} events "
            f"has an snr below {snr.min():.4g}; set snr_cut to the cut that was applied"
        )


def network_of(events: EventsFile, *other_folders: Path) -> Any:
    """Return the network that observed the events, as a config gives it, or None if unknown.

    Catalogues of release 0.3.0 record only their challenge's ID. That challenge's record is looked
    for in the folders about the events and the others given, and is known by its hash.
    """
    with hdf5.reading(events.path, "events") as file:
        if network := _recorded_network(events.path, file):
            return network
    for folder in (one.resolve() for one in (events.path.parent, *other_folders)):
        for root in folder, *folder.parents[:2]:
            for record in root / "public/challenge.json", root / "challenge.json":
                if (
                    events.challenge_id
                    and record.is_file()
                    and sha256(record) == events.challenge_id
                ):
                    return parse_json(record.read_bytes(), record)["settings"].get("network")
    return None


def common_network(catalogues: Sequence[EventsFile]) -> Any:
    """Return the network of catalogues that are to be joined, as far as they record one."""
    known = [(one.path, network) for one in catalogues if (network := network_of(one))]
    for path, network in known:
        if _in_any_order(network) != _in_any_order(known[0][1]):
            raise UserError(
                f"{known[0][0]} is of {network_name(known[0][1])}, but {path} is of another "
                f"network, {network_name(network)}; fit each with its own injections"
            )
    return known[0][1] if known else None


def common_conditions(catalogues: Sequence[EventsFile]) -> tuple[Any, float]:
    """Return the duty cycles and the lensing scale of catalogues that are to be joined."""
    each = [(duty_cycles_of(one), one.lensing_scale) for one in catalogues]
    for one, conditions in zip(catalogues, each, strict=True):
        if conditions != each[0]:
            raise UserError(
                f"{catalogues[0].path} and {one.path} differ in their duty cycle or their "
                "lensing; fit each by itself"
            )
    return each[0] if each else (None, 0.0)


def duty_cycles_of(events: EventsFile) -> Any:
    """Return the duty cycles that a catalogue records, lowest first, or None."""
    with hdf5.reading(events.path, "events") as file:
        return _duty_cycles(events.path, file)


def _duty_cycles(path: Path, file: h5py.File) -> Any:
    shares = _settings(path, file).get("duty_cycle")
    return sorted(shares, key=str) if isinstance(shares, list) else None


def _recorded_network(path: Path, file: h5py.File) -> Any:
    return _settings(path, file).get("network")


def _settings(path: Path, file: h5py.File) -> dict[str, Any]:
    """Users' own files may have settings of any form, or none."""
    text = hdf5.text(file.attrs.get("settings", ""))
    is_mapping = isinstance(text, str) and text.startswith('{"')
    return parse_json(text, f"the settings of {path}") if is_mapping else {}


def _in_any_order(network: Any) -> list[str]:
    sites = network if isinstance(network, list) else [network]
    return sorted(json.dumps(site, sort_keys=True) for site in sites)


def network_name(network: Any) -> str:
    """Return the sites' names; or, if any is a user's own, their number and a short hash."""
    if not isinstance(network, list):
        return str(network)
    if all(isinstance(site, str) for site in network):
        return "+".join(network)
    digest = sha256(repr(_in_any_order(network)).encode())[:8]
    return f"{len(network)} site{'s' * (len(network) > 1)} of the config's own ({digest})"
