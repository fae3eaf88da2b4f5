"""Simulate and fit some of a calibration's challenges."""

from pathlib import Path

from sirenmdc.audit.calibration import Trial, trial
from sirenmdc.config.schema import Config
from sirenmdc.io import hdf5
from sirenmdc.io.injections import read_injections
from sirenmdc.simulate.response import Response


def run_trials(
    config: Config, response_file: Path, injections_file: Path, trials: range, output: Path
) -> None:
    response = Response.read(response_file)
    injections = read_injections(injections_file, config.snr_cuts[0])
    results = Trial(*zip(*(trial(config, response, injections, i) for i in trials), strict=True))
    with hdf5.writing(output, "calibration", {}) as file:
        hdf5.put(file, results._asdict())
