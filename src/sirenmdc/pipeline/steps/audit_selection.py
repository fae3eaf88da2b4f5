"""Test an audit's injections: their fast S/N, and the gradient of the expected count."""

from pathlib import Path

from sirenmdc.audit import selection
from sirenmdc.config.schema import Config
from sirenmdc.detector.backends import Engine
from sirenmdc.io import hdf5
from sirenmdc.io.injections import read_injections
from sirenmdc.pipeline.steps.audit_population import audited
from sirenmdc.pipeline.steps.inject import campaign_of

_PLANTED_SNR = 0.01
_BLOCKS_A_YEAR, _FEWEST_BLOCKS = 12, 2
"""Of injections: they keep the noise of the check on the fast S/N far below its limit."""


def examine_selection(config: Config, response: Path, injections: Path, output: Path) -> None:
    truth, cut = audited(config), config.snr_cuts[0]
    campaign = campaign_of(config, response)
    planted = _PLANTED_SNR * (config.audit.plant == "injection-snr")
    n_blocks = max(_FEWEST_BLOCKS, round(_BLOCKS_A_YEAR * config.observing_time_yr))
    # Hundreds of thousands of full waveforms: the engine's own check ties these to GWFAST.
    error = selection.fast_snr_error(
        truth, campaign, Engine.of("jax", config.detectors), cut, n_blocks, planted
    )
    gradient = selection.yearly_gradient(truth, read_injections(injections, cut))
    with hdf5.writing(output, "audit", {}) as file:
        hdf5.put(file.create_group("fast_snr_error"), error._asdict())
        hdf5.put(file.create_group("gradient"), gradient._asdict())
