"""The steps of `import`, `export` and `submit`."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sirenmdc.blinding.challenge import Challenge, observed_snr
from sirenmdc.blinding.entries import MIN_SAMPLES, make_entry
from sirenmdc.choices import NAME_PATTERN
from sirenmdc.errors import UserError
from sirenmdc.exchange import catalogs_out, events_in, injections_in, posteriors_out
from sirenmdc.exchange.containers import attribute, opened
from sirenmdc.exchange.hyperposteriors import read_hyperposterior
from sirenmdc.io import catalogs
from sirenmdc.io.catalogs import Draws, Samples
from sirenmdc.io.consistency import (
    check_cut,
    check_distinct,
    check_pair,
    common_conditions,
    common_network,
)
from sirenmdc.io.events import EventsFile, write_events
from sirenmdc.io.files import check_output, replacing, sha256
from sirenmdc.io.injections import injection_blocks, read_injections, write_injections
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAME_OF_PARAMETER, ordered
from sirenmdc.models.registry import KNOWN_PARAMETERS


def import_files(
    paths: Sequence[Path],
    output: Path,
    of_events: events_in.Options,
    of_injections: injections_in.Options,
    observing_time_yr: float | None = None,
) -> str:
    """Any number of files of events, ours too, or one of injections. The result says what."""
    events: dict[str, Draws] = {}
    inputs, snr_cut, own = {}, of_injections.snr_cut or 0.0, []
    for path in paths:
        with opened(path, events_in.COLUMNS, events_in.GROUPINGS) as tree:
            inputs[path.name] = sha256(path)
            if found := injections_in.read_injections(path, tree, of_injections):
                if len(paths) > 1:
                    raise UserError(f"{path} holds injections; import it alone")
                injections_in.refuse_unused(path, of_events, "is_alone")
                time = observing_time_yr or found.observing_time_yr
                header: dict[str, Any] = {"settings": of_injections._asdict(), "inputs": inputs}
                return _write_injections(
                    found._replace(observing_time_yr=time), snr_cut, output, header
                )
            injections_in.refuse_unused(path, of_injections, "snr_cut")
            is_ours = attribute("format_version", tree) is not None and attribute("kind", tree)
            if is_ours and not observing_time_yr and EventsFile(path).observing_time_yr > 0:
                raise UserError(
                    f"{path} has a time of its own; give the whole's as --observing-time"
                )
            own += [EventsFile(path)] if is_ours else []
            read = (
                _own_events(path, snr_cut)
                if is_ours
                else events_in.read_events(path, tree, of_events)
            )
            for name, draws in read:
                if name in events:
                    raise UserError(f"{path}: a second event is named {name}; rename or remove it")
                events[name] = Draws(*(column.astype(np.float32) for column in draws))
    if not events:
        raise UserError(f"{paths[0]} holds no events; check the path")
    try:
        check_distinct(list(events.values()), list(events))
    except UserError as repeat:
        if own or len(paths) > 1:
            raise
        # Another program's catalogue is converted as it stands: no argument can be left out.
        print(f"warning: `fit` will refuse {output}: {repeat}", file=sys.stderr)
    counts = np.array([len(draws.log_density) for draws in events.values()])
    duty_cycles, lensing_scale = common_conditions(own)
    if lensing_scale and len(own) < len(paths):
        raise UserError(f"{own[0].path} is lensed, and other programs' files are not; leave it out")
    header = {
        "observing_time_yr": observing_time_yr or np.nan,
        "snr_cut": snr_cut,
        "settings": {"network": common_network(own)},
        "inputs": inputs,
    }
    header["settings"] |= {"duty_cycle": duty_cycles} if duty_cycles else {}
    header |= {"lensing_scale": lensing_scale} if lensing_scale else {}
    write_events(output, map(Samples, events.values()), counts, list(events), None, header)
    return f"{len(events)} events of {counts.min()} to {counts.max()} samples"


def _own_events(path: Path, snr_cut: float) -> Iterator[tuple[str, Draws]]:
    file = EventsFile(path)
    if file.snr_cut != snr_cut:
        raise UserError(f"{path} was cut at S/N {file.snr_cut:g}; give that as --snr-cut")
    check_cut(file)
    return ((name, file.part(i, i + 1).samples) for i, name in enumerate(file.names))


def _write_injections(
    found: injections_in.Found, floor: float, output: Path, header: dict[str, Any]
) -> str:
    """Those that a search found get an infinite S/N, so that they pass whatever cut."""
    count = len(found.draws.log_density)
    snr = np.full(count, np.inf) if found.snr is None else found.snr
    # Without a stated floor, the faintest shows where the file was cut.
    floor = floor or (0.0 if found.snr is None else np.floor(10 * snr.min()) / 10)
    header |= {"total_generated": float(found.total_generated or 0), "snr_floor": floor}
    if found.observing_time_yr:
        header["observing_time_yr"] = found.observing_time_yr
    write_injections(output, [(found.draws, snr)], header)
    return f"{count} found injections of {found.total_generated:g}"


def export_catalog(events_file: Path, injections_file: Path, pipeline: str, folder: Path) -> None:
    """If the catalogue is lensed, a note says so: in the folder, and to the user."""
    for name in "events.h5", "injections.h5":
        check_output(folder / name, events_file, injections_file)
    events = EventsFile(events_file)
    injections = read_injections(injections_file, events.snr_cut)
    check_pair(events, injections_file)
    blocks = injection_blocks(injections_file)
    snr = np.concatenate([snr[snr > events.snr_cut] for _, snr in blocks])
    time = catalogs.observing_time(events.observing_time_yr, injections)
    catalogs_out.WRITERS[pipeline](events, injections._replace(observing_time_yr=time), snr, folder)
    if note := catalogs_out.note_lensing(events, folder):
        print(f"note: {note}", file=sys.stderr)


def export_posterior(path: Path, form: str, output: Path) -> None:
    posterior = Posterior.read(path)
    if not posterior.converged:
        raise UserError(f"{path} is a fit that failed, and has no samples; mend its cause first")
    if not all(re.fullmatch(NAME_OF_PARAMETER, name) for name in posterior.samples):
        raise UserError(f"{path} has a parameter without a plain name; make it again")
    with replacing(output) as partial:
        samples = {name: posterior.samples[name] for name in ordered(posterior.samples)}
        posteriors_out.WRITERS[form](samples, partial)


def submit(
    path: Path, public: Path, cut: float, team: str, method: str, renames: Mapping[str, str],
    fixed: Mapping[str, float], output: Path,
) -> Posterior:  # fmt: skip
    """Bind an outside team's posterior to the challenge."""
    for option, word in ("--team", team), ("--method", method):
        if not re.fullmatch(NAME_PATTERN, word):
            raise UserError(f"{option} {word!r}: use up to 40 letters, digits, - and _")
    for name in filter(None, [*renames.values(), *fixed]):
        if not re.fullmatch(NAME_OF_PARAMETER, name):
            raise UserError(f"{name!r} is no parameter's name; use letters, digits and _")
    challenge = Challenge.read(public)
    snr = observed_snr(public)
    catalogs.check_cut(cut, challenge.record.settings["snr_floor"], snr)
    proper, values = {name.lower(): name for name in KNOWN_PARAMETERS}, {}
    for spelt, value in fixed.items():
        if spelt.lower() not in proper:
            raise UserError(f"--fixed {spelt}: choose from {', '.join(KNOWN_PARAMETERS)}")
        values[proper[spelt.lower()]] = value
    samples = read_hyperposterior(path, KNOWN_PARAMETERS, renames, values, MIN_SAMPLES)
    entry = make_entry(samples, challenge, cut, int(np.sum(snr > cut)), team, method)
    entry.attributes["inputs"] = {"posterior": sha256(path)}
    entry.write(output)
    return entry
