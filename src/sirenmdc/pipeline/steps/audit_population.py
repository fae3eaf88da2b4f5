"""Simulate one of an audit's populations, and compare its samples with the true values."""

from pathlib import Path

from sirenmdc.audit.events import examine
from sirenmdc.audit.scores import Audited
from sirenmdc.audit.truths import audited_point
from sirenmdc.config.schema import Config
from sirenmdc.io import hdf5

_PLANTED_DISTANCE = 0.03


def audited(config: Config) -> Audited:
    """Return the true point and the model that the audit tests."""
    allowed_for = config.applied_lensing_scale * config.fit.lensing
    return Audited(audited_point(config), config.fiducial.simulated, allowed_for)


def examine_population(
    config: Config, response: Path, injections: Path, index: int, output: Path
) -> None:
    error = _PLANTED_DISTANCE * (config.audit.plant == "distance")
    evidence = examine(
        audited(config),
        config,
        response,
        injections,
        index,
        error,
        config.audit.plant == "sky-mode",
    )
    with hdf5.writing(output, "audit", {}) as file:
        hdf5.put(file, evidence._asdict())
