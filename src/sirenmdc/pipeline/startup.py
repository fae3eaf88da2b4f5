"""What happens before Snakemake builds its graph: every quick check, then recovery."""

from pathlib import Path

import numpy as np

from sirenmdc.blinding import sealing
from sirenmdc.blinding.challenge import OBSERVATIONS, Challenge, Layout, check_unchanged
from sirenmdc.blinding.fiducial import draw_fiducial, source_ceiling
from sirenmdc.blinding.vault import Vault
from sirenmdc.config.schema import Config
from sirenmdc.errors import UserError
from sirenmdc.io import hdf5
from sirenmdc.io.catalogs import check_cut

_OUTPUTS = {
    "detector/response.h5": "response",
    "injections/injections.h5": "injections",
    "catalogs/*/events.h5": "events",
    "fits/*/*/posterior.h5": "posterior",
}


def start(config: Config, root: Path) -> None:
    """Refuse what is bound to fail, and finish an interrupted delivery or wipe."""
    layout = Layout(root)
    if layout.public.exists():
        _resume_sealed(config, layout)
    else:
        _check_unsealed(config, layout)
    # A damaged file looks new, and Snakemake would delete what was made from it to remake that.
    for pattern, kind in _OUTPUTS.items():
        for path in root.glob(pattern):
            with hdf5.reading(path, kind):
                pass


def _resume_sealed(config: Config, layout: Layout) -> None:
    # The public keys have done their work, and may be gone.
    paths = config.custodian.public_key
    has_keys = paths and all(path.is_file() for path in paths)
    current = sealing.locked_settings(config) if has_keys else config.generation()
    check_unchanged(Challenge.read(layout.public).record.settings, current)
    sealing.finish(config, layout)
    with hdf5.reading(layout.public / OBSERVATIONS, "observations") as file:
        check_cut(max(config.snr_cuts), config.snr_floor, file["snr"][:])


def _check_unsealed(config: Config, layout: Layout) -> None:
    if layout.marker.exists() or any(layout.root.glob("catalogs/*/events.h5")):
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
    source_ceiling(config)
    if vault.exists:
        check_unchanged(vault.settings()["locked"], settings)
    else:
        # A throwaway draw: settings that allow none must not get locked.
        draw_fiducial(config.fiducial, config.bounds, np.random.default_rng(0))
    sealing.check_deliverable(config, layout)
