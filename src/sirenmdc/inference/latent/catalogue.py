"""Fit a mixture to every event of a catalogue."""

from functools import partial

import numpy as np

from sirenmdc.arrays import Array, split
from sirenmdc.inference.checkpoints import Run, State
from sirenmdc.inference.kernels.thinning import Shifts, curve_order
from sirenmdc.inference.latent.mixtures import Frames, Mixtures, fit_mixtures
from sirenmdc.inference.likelihood.estimator import Estimator
from sirenmdc.inference.likelihood.samples import Nodes
from sirenmdc.threads import spread

_CHUNK, _EVENTS_A_STEP = 32, 2048


def mixtures_of(full: Estimator, shifts: Shifts, level: int, run: Run) -> tuple[Frames, Mixtures]:
    """Every event's mixture, with a checkpoint after each few thousand."""

    def work(first: int, _: np.random.Generator) -> State:
        run.describe(f"mixtures for {first} of {full.n_events} events")
        events = np.arange(min(_EVENTS_A_STEP, full.n_events - first))
        nodes = along_the_curve(Nodes.join(list(full.events.subsets(first + events))), shifts)
        fit = partial(fit_mixtures, nodes, effort=level + 1)
        parts = spread(fit, split(events, _CHUNK))
        return _side_by_side([first._asdict() | second._asdict() for first, second in parts])

    firsts = range(0, full.n_events, _EVENTS_A_STEP)
    whole = _side_by_side([run.at(first).once(partial(work, first)) for first in firsts])
    frames = Frames(*(whole[name] for name in Frames._fields))
    mixtures = Mixtures(*(whole[name] for name in Mixtures._fields))
    return frames, mixtures


def along_the_curve(nodes: Nodes, shifts: Shifts) -> Nodes:
    """The nodes, with each event's samples in the order of a space-filling curve."""

    def order(rows: slice) -> Array:
        masses = nodes.log_mass_1[rows], nodes.log_mass_2[rows]
        return rows.start + curve_order(*masses, nodes.log_distance[rows], shifts).astype(int)

    rows = np.concatenate(spread(order, nodes.groups()))
    return nodes.take(rows, np.diff(nodes.offsets), nodes.log_scale)


def _side_by_side(parts: list[State]) -> State:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
