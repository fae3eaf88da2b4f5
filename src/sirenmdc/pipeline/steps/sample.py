"""Sample one shard of a challenge's events ahead of its catalogues, under a costly model.

Each cut has the shards of the events between it and the next cut, so no two jobs share an event.
"""

from collections import deque

import numpy as np

from sirenmdc.blinding.challenge import OBSERVATIONS, Challenge, Layout
from sirenmdc.config.schema import Config
from sirenmdc.simulate.observations import Observations
from sirenmdc.simulate.sample_store import through_store


def sample_shard(config: Config, layout: Layout, cut: float, shard: int, n_shards: int) -> None:
    challenge = Challenge.read(layout.public)
    observations = Observations.read(layout.public / OBSERVATIONS)
    ceiling = min((higher for higher in config.snr_cuts if higher > cut), default=np.inf)
    snr = observations.measurements.snr
    rows = np.flatnonzero((snr > cut) & (snr <= ceiling))[shard::n_shards].tolist()
    deque(through_store(layout.root, challenge.id, observations, rows, config.catalog()), 0)
