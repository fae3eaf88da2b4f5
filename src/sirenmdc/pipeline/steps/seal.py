"""Make the public folder, deliver the envelope, and destroy the truth."""

from pathlib import Path

from sirenmdc.blinding import sealing
from sirenmdc.blinding.challenge import Challenge, Layout
from sirenmdc.config.schema import Config


def seal(config: Config, layout: Layout, observed: Path) -> Challenge:
    sealing.commit(config, layout, observed)
    return sealing.finish(config, layout)
