"""What a fit, ours or an outside team's, must be to go into a submission."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.blinding.challenge import Challenge
from sirenmdc.blinding.records import parse_mapping
from sirenmdc.choices import NAME_PATTERN
from sirenmdc.errors import UserError
from sirenmdc.io.posterior import Posterior
from sirenmdc.models.parameters import NAME_OF_PARAMETER
from sirenmdc.models.registry import Model

ENTRIES = "entries"
MIN_SAMPLES = 100
MAX_ENTRIES = 500
_MAX_ENTRIES_BYTES = 1_000_000_000


def entry_files(root: Path) -> dict[str, Path]:
    """By their names in a submission. Hidden files are the file manager's, or half written."""
    paths = sorted((root / ENTRIES).glob("[!.]*"))
    _check_count(len(paths), root / ENTRIES)
    for path in paths:
        if not (path.is_file() and path.suffix.lower() in (".h5", ".hdf5")):
            raise UserError(f"{path} is not an entry; make one with `sirenmdc submit`, or move it")
    if sum(path.stat().st_size for path in paths) > _MAX_ENTRIES_BYTES:
        raise UserError(
            f"{root / ENTRIES} holds over {_MAX_ENTRIES_BYTES // 10**9} GB; thin the largest"
        )
    return {f"{ENTRIES}/{path.name}": path for path in paths}


def _check_count(count: int, place: object) -> None:
    if count > MAX_ENTRIES:
        raise UserError(
            f"{place} has {count:,} entries, past the limit of {MAX_ENTRIES}; remove some"
        )


def make_entry(
    samples: dict[str, Array],
    challenge: Challenge,
    cut: float,
    n_events: int,
    team: str,
    method: str,
) -> Posterior:
    """Of its model only the cosmology is known, from the parameters that it has."""
    cosmology = "w0wa" if "wa" in samples else "wcdm" if "w0" in samples else "lcdm"
    repeats = np.unique(np.column_stack(list(samples.values())), axis=0, return_counts=True)[1]
    effective = np.full(len(samples), repeats.sum() ** 2 / np.sum(repeats**2))
    attributes = {
        "team": team,
        "method": method,
        "sampler": "unknown",
        "snr_cut": cut,
        "n_events": n_events,
        "converged": True,
        "challenge_id": challenge.id,
        "model": f'{{"cosmology": "{cosmology}"}}',
    }
    return Posterior(samples, {"effective_samples": effective}, {}, {}, attributes)


def read_fits(files: Mapping[str, bytes], challenge: Challenge) -> list[Posterior]:
    """Of the files under fits/ and entries/."""
    _check_count(sum(name.startswith(f"{ENTRIES}/") for name in files), "the submission")
    fits: dict[tuple[str, float], Posterior] = {}
    for name in (name for name in files if name.startswith(("fits/", f"{ENTRIES}/"))):
        fit = Posterior.read(files[name], repr(name))
        if str(fit.attributes.get("challenge_id")) != challenge.id:
            raise UserError(f"{name!r} is a fit of another challenge; remove it and run again")
        try:
            fit = _entry(fit, challenge) if name.startswith(ENTRIES) else _own(fit, name)
        except AttributeError, KeyError, TypeError, ValueError:
            raise UserError(
                f"{name!r} is not a whole fit with plain names; remove it and run again"
            ) from None
        if fits.setdefault((fit.name, fit.snr_cut), fit) is not fit:
            raise UserError(
                f"{name!r} is a second {fit.name} at its cut; remove one, and run again"
            )
    return list(fits.values())


def _own(fit: Posterior, name: str) -> Posterior:
    for key in "model", "settings", "inputs":
        parse_mapping(fit.attributes.get(key, "{}"), f"the attribute {key} of {name!r}")
    _check(fit, fit.attributes["method"], *filter(None, [fit.variant]))
    model = Model.built_in(fit.model)
    needed = set(model.names) - set(fit.samples) if model else {"hubble"} - set(fit.curves)
    if fit.team or (fit.converged and needed):
        raise ValueError
    return fit


def _entry(fit: Posterior, challenge: Challenge) -> Posterior:
    """Nothing is taken from an outside file but its samples and its names."""
    team, method, n_events = (fit.attributes[name] for name in ("team", "method", "n_events"))
    _check(fit, team, method)
    table = np.array(list(fit.samples.values()), float)
    if (
        table.ndim != 2
        or table.shape[1] < MIN_SAMPLES
        or not np.isfinite([fit.snr_cut, table.sum()]).all()
    ):
        raise ValueError
    if not np.ptp(table, axis=1).any():
        raise ValueError
    samples = dict(zip(fit.samples, table, strict=True))
    return make_entry(samples, challenge, fit.snr_cut, int(n_events), team, method)


def _check(fit: Posterior, *words: str) -> None:
    is_named = all(re.fullmatch(NAME_PATTERN, word) for word in words)
    if not (is_named and all(re.fullmatch(NAME_OF_PARAMETER, name) for name in fit.samples)):
        raise ValueError
