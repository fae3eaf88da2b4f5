"""A cheap stand-in for the Monte Carlo estimator, which is good near a given set of points.

A few samples stand for each event, and a few injections for the campaign. They are picked
systematically along a space-filling curve, more densely where their terms vary among the points,
and weighted by the inverse of their chance (Horvitz and Thompson 1952). Every sum is then unbiased
at every point, and precise where the points lie. A fit always corrects it to the full estimator.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from sirenmdc.arrays import Array
from sirenmdc.inference.kernels.cpu import CpuKernel
from sirenmdc.inference.kernels.thinning import Shifts, pick_systematically
from sirenmdc.inference.likelihood.estimator import Estimator, effective_injections
from sirenmdc.inference.likelihood.mc import MonteCarlo
from sirenmdc.inference.likelihood.samples import Blocks, Nodes
from sirenmdc.inference.likelihood.tables import SHIFT, Axes, Grid, Tables, batches_of_tables
from sirenmdc.models.registry import Model
from sirenmdc.threads import over_range

_SAMPLES_AN_EVENT, _FEWEST_SAMPLES = 11, 7000
_INJECTIONS_AN_EVENT, _FEWEST_INJECTIONS = 10, 14_000
_MASS_KNOTS, _DISTANCE_KNOTS = 512, 192
_CELLS_A_KNOT = 8
_ABRIDGED_SAMPLES, _ABRIDGED_INJECTIONS = 160, 60
"""For each event."""
_FLOOR = 1e-4
"""As a share of an event's typical integral. No correction can mend a stand-in that is zero."""
_DEFENSIVE = 0.03
"""The share of the picks that is spread evenly over a group's nodes (Hesterberg 1995)."""
_MIN_NODES, _EDGE_NODES = 4, 512


class Thinned(NamedTuple):
    """The few nodes that stand for a set of them."""

    nodes: Nodes
    chance: Array  # that each had of being picked
    totals: Array  # (point, group): the sums over the whole set, in the tables' unit

    def with_full_noise(self) -> Nodes:
        """With weights whose terms' squares add up, on average, to those of the whole set."""
        return self.nodes._replace(weight=self.nodes.weight * np.sqrt(self.chance))


class Compressed(MonteCarlo):
    """The Monte Carlo estimator on thinned nodes, as if only its own events had been observed."""

    def __init__(self, full: Estimator, events: Thinned, injections: Thinned, grid: Grid) -> None:
        time = full.observing_time_yr * events.nodes.n_groups / full.n_events
        blocks, total = Blocks.whole(events.nodes), full.total_generated
        knots = grid.mass_knots, grid.distance_knots
        super().__init__(blocks, injections.nodes, time, total, grid.model, knots, full.kernel)
        self.thinned_events, self.thinned_injections = events, injections
        self._as_noisy = self.kernel_of(injections.with_full_noise())

    def of_whole_campaign(self, points: Array) -> Array:
        """Return N_exp, and an estimate of Eq. 16 for all the injections and not just these few."""
        parts = []
        for tables, count in batches_of_tables(points, self.grid):
            estimate, sums = self._selection(tables, count)
            squares = self._as_noisy.injections(tables, count).square[:, 0]
            effective = effective_injections(sums.total[:, 0], squares, self.total_generated)
            parts.append([estimate.n_expected, effective])
        return np.hstack(parts)


def abridge(full: Estimator) -> MonteCarlo:
    """The Monte Carlo estimator on a part of each event's samples, and of the injections.

    It is rough but equally good everywhere, and so much smaller that compressing it is quick.
    """
    events = Blocks.whole(Nodes.join([block.abridged(_ABRIDGED_SAMPLES) for block in full.events]))
    found = full.injections.abridged(_ABRIDGED_INJECTIONS * max(full.n_events, 3000))
    time, total = full.observing_time_yr, full.total_generated
    abridged = MonteCarlo(events, found, time, total, full.grid.model, kernel=full.kernel)
    abridged.outliers = full.outliers
    return abridged


def compress(
    full: Estimator, points: Array, fineness: float, rng: np.random.Generator,
    events: Array | None = None, *, sharp: bool = False,
) -> Compressed:  # fmt: skip
    """Compress the catalogue, or some of its events, around the points.

    `fineness` multiplies the number of nodes. With `sharp`, the step at m_high is as sharp as in
    the full sums, which matters to a posterior that ends against it, as one with outliers does.
    """
    events = np.arange(full.n_events) if events is None else events
    finer = 4 if fineness > 4 else 2 if len(events) > 2000 else 1
    mass_knots = full.grid.mass_knots if sharp or full.outliers else finer * _MASS_KNOTS
    grid = full.grid._replace(
        mass_knots=mass_knots, distance_knots=finer * _DISTANCE_KNOTS, in_redshift=False
    )
    tables = tables_of(with_wider_steps(points, grid.model), grid)
    each = fineness * max(_SAMPLES_AN_EVENT, _FEWEST_SAMPLES / len(events))
    nodes, chances, totals = zip(
        *(thin(block, tables, each * block.n_groups, rng) for block in full.events.subsets(events)),
        strict=True,
    )
    samples = Thinned(Nodes.join(nodes), np.concatenate(chances), np.hstack(totals))
    budget = fineness * max(_INJECTIONS_AN_EVENT * len(events), _FEWEST_INJECTIONS)
    injections = thin(full.injections, tables, budget, rng)

    compressed = Compressed(full, samples, injections, grid)
    per_found = samples.totals / (injections.totals + 1e-100)
    typical = np.median(per_found, axis=0) + 0.01 * per_found.mean(axis=0)
    typical[np.isin(events, full.outliers)] = 0
    compressed.floor = _FLOOR / max(fineness, 1) ** 2 * typical + 1e-200
    return compressed


def for_long_chains(sums: Compressed, level: int = 0) -> Compressed:
    """Return the same sums on the tables that suit a spline in mass. Other models keep theirs.

    A spline is smooth enough for half the knots, until a fit has had to refine its compression to a
    higher `level`. Such tables are quicker to build, and they spread the step at m_high over a few
    percent, which lets Hamiltonian chains take longer steps across it. Features that drift would be
    blurred between the slices, so their tables are sharpened.
    """
    grid, mass = sums.grid, sums.grid.model.components[2]
    if not (vectors := mass.vectors()):
        return sums
    needed = _CELLS_A_KNOT * max(len(one.elements) for one in vectors.values())
    if level == 0 and grid.mass_knots // 2 >= needed:
        grid = grid._replace(mass_knots=grid.mass_knots // 2)
    return sums.on_grid(grid._replace(sharpened=mass.evolves()))


def with_wider_steps(points: Array, model: Model) -> Array:
    """The points, and two more whose m_high lies beyond all of theirs on either side.

    Where the points agree that a node is outside the step, or inside, it is hardly ever picked.
    The sums would then be wrong as soon as a sampler moved the step past it.
    """
    if "m_high" not in model.names:
        return points
    column = model.names.index("m_high")
    ends = points[[points[:, column].argmin(), points[:, column].argmax()]]
    factor = np.clip(np.sqrt(ends[1, column] / ends[0, column]), 1.04, 1.15)
    ends[:, column] = np.clip(
        ends[:, column] * [1 / factor, factor], *model.parameters["m_high"].valid
    )
    return np.vstack([points, ends])


def tables_of(points: Array, grid: Grid) -> Tables:
    """The tables of any number of points, on the host."""
    fields = zip(*(tables for tables, _ in batches_of_tables(points, grid)), strict=True)
    return Tables(*(np.concatenate(parts)[: len(points)] for parts in fields))


def shifts_of(tables: Tables) -> Shifts:
    """The mean of the points' tables of ln(1 + z)."""
    axes = Axes(*tables.axes[0])
    return Shifts(tables.distance[:, SHIFT].mean(axis=0), axes.distance_start, axes.distance_scale)


def thin(nodes: Nodes, tables: Tables, budget: float, rng: np.random.Generator) -> Thinned:
    """Pick about `budget` of the nodes, to stand for all of them near the tables' points."""
    mean, deviation, totals = CpuKernel(nodes).shares(tables)
    if nodes.size <= budget:
        return Thinned(nodes, np.ones(nodes.size, np.float32), totals)
    starts, counts = nodes.offsets[:-1], np.diff(nodes.offsets)
    sensitivity = np.add.reduceat(deviation, starts) + np.float32(1e-9)
    quotas = np.maximum(budget * sensitivity**0.8 / np.sum(sensitivity**0.8), _MIN_NODES)
    # Such an event is about to move an edge, to where the points say nothing of its nodes.
    quotas[np.mean(totals == 0, axis=0) > 0.9] += _EDGE_NODES

    # A third of the picks follow the terms, and a third their deviations. The last third goes to
    # those that vary by much of their own size, at an edge, where no smooth correction can help.
    unrest = deviation * deviation / (mean + deviation + np.float32(1e-30))
    chance = mean
    for part in deviation, unrest:
        part /= np.repeat(np.add.reduceat(part, starts) + np.float32(1e-30), counts)
        chance += part
    chance += np.repeat((_DEFENSIVE / counts).astype(np.float32), counts)
    given = tuple(nodes.coordinates), shifts_of(tables), nodes.offsets, quotas.astype(float)
    over_range(
        partial(pick_systematically, *given, rng.random(len(counts)), chance), nodes.n_groups
    )
    rows = np.flatnonzero(chance != 0)
    few = nodes.take(rows, np.diff(np.searchsorted(rows, nodes.offsets)), nodes.log_scale)
    return Thinned(few._replace(weight=few.weight / chance[rows]), chance[rows], totals)
