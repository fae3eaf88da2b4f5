"""What happens before Snakemake builds its graph: every quick check, then recovery."""

from pathlib import Path

import numpy as np

from sirenmdc.audit import truths
from sirenmdc.blinding import archive, keys, sealing
from sirenmdc.blinding.challenge import Challenge, Layout, check_unchanged, observed_snr
from sirenmdc.blinding.delivery import check_deliverable
from sirenmdc.blinding.entries import entry_files, read_fits
from sirenmdc.blinding.fiducial import draw_fiducial, source_ceiling
from sirenmdc.blinding.submission import read_submission
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.detector import gwfast
from sirenmdc.detector.network import typical_snr
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import check_cut
from sirenmdc.io.documents import parse_json
from sirenmdc.pipeline.runtime.resources import Needs

CHECKED_VARIABLE = "SIRENMDC_CHECKED_CONFIG"
"""The digest of a config for which the launcher has just called `start`."""
_HIGH_RATE = 30.0
"""Gpc^-3 yr^-1: the upper end of what GWTC-3 allows for R0."""
_OUTPUTS = {
    "detector/response.h5": "response",
    "injections/injections.h5": "injections",
    "catalogs/*/events.h5": "events",
    "fits/*/*/posterior.h5": "posterior",
}


def start(config: Config, root: Path, *, is_whole: bool = False) -> None:
    """Refuse what is bound to fail, and finish an interrupted delivery or wipe."""
    layout, entries = Layout(root), entry_files(root)
    archive.check_size(root / "submission.zip", [0] * (len(config.fits) + len(entries)))
    for fit in config.fits:
        config.of_fit(fit.method, fit.variant).check_installed()
    if layout.public.exists():
        _resume_sealed(config, layout)
    else:
        _check_unsealed(config, layout)
    # A damaged file may be the only copy of long work, so the user decides what becomes of it.
    for pattern, kind in _OUTPUTS.items():
        for path in root.glob(pattern):
            with hdf5.reading(path, kind):
                pass
    try:
        for path in root.glob("submission.zip"):
            read_submission(path)
        for path in root.glob("report/summary.json"):
            parse_json(path.read_bytes(), path)
    except UserError as error:
        raise UserError(f"{path} is truncated or altered; delete it and run again") from error
    if entries:
        contents = {name: path.read_bytes() for name, path in entries.items()}
        read_fits(contents, Challenge.read(layout.public))
    Needs(config, root).check_disk(is_whole=is_whole)


def start_open(workflow: str, config: Config, root: Path) -> None:
    """The same for an audit or a calibration, which would overwrite a challenge's injections."""
    layout = Layout(root)
    if layout.public.exists() or Vault(layout.secret).exists:
        raise UserError(f"{root} holds a challenge; give --out a folder of its own")
    _check_reach(config)
    fitted = config.of_fit(config.methods[0]).model
    if fitted != config.fiducial.simulated:
        raise UserError(f"{workflow} tests the simulated model against itself; remove fit.model")
    if workflow == "audit":
        truths.check_points(config, [truths.audited_point(config)])
    else:
        config.of_fit(config.methods[0]).check_installed()
        indices = range(config.calibration.challenges)
        truths.check_points(config, (truths.calibration_point(config, i) for i in indices))
    if config.snr.backend == "gwfast" or (workflow == "audit" and config.audit.gwfast):
        gwfast.interpreter()


def _resume_sealed(config: Config, layout: Layout) -> None:
    locked = Challenge.read(layout.public).record.settings
    # A setting that is newer than the challenge had its default.
    check_unchanged(Config().generation() | locked, config.generation())
    # The public keys have done their work, and may be gone.
    for path in filter(Path.is_file, config.custodian.public_key):
        if keys.fingerprint(keys.read_public(path)) not in locked["custodian.public_key"]:
            raise UserError(
                f"custodian.public_key was locked at the draw, and {path} opens nothing; "
                "change it back, or start a new challenge in another folder"
            )
    sealing.finish(config, layout)
    check_cut(max(config.snr_cuts), config.snr_floor, observed_snr(layout.public))


def _check_unsealed(config: Config, layout: Layout) -> None:
    if layout.marker.exists() or layout.catalogs():
        raise UserError(
            f"{layout.public} is missing, but this challenge was sealed; restore it, "
            "or start a new challenge in another folder"
        )
    if config.blind and not config.custodian.public_key:
        raise UserError(
            "a blinded challenge needs custodian.public_key; ask the custodian to run "
            "`sirenmdc keygen`, or set blind: false"
        )
    settings, vault = sealing.locked_settings(config), Vault(layout.secret)
    for path in set(layout.secret.glob("*")) - set(vault.files()):
        raise UserError(f"{path} lies where the truth is kept and then wiped; move it")
    source_ceiling(config)
    _check_reach(config)
    if vault.exists:
        check_unchanged(Config().generation() | vault.settings()["locked"], settings)
    else:
        # A throwaway draw: settings that allow none must not get locked.
        draw_fiducial(config.fiducial, config.bounds, np.random.default_rng(0))
    check_deliverable(config, layout)
    if config.snr.backend == "gwfast":
        gwfast.interpreter()


def _check_reach(config: Config) -> None:
    """Refuse a cut so high that, by a generous public estimate, nothing will pass it."""
    cut = max(config.snr_cuts)
    distance = typical_snr(config.detectors) / cut
    rate = config.fiducial.values.get("R0", _HIGH_RATE)
    if rate * config.observing_time_yr * 4 / 3 * np.pi * distance**3 < 0.1:
        raise UserError(
            f"the catalogue at S/N {cut:g} would be empty; lower the cut, or observe for longer"
        )
