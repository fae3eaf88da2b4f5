"""The compiled loops of the CPU kernels, and all that they inline.

numba's cache watches only the file that a loop is written in, so this one imports no formula and
no constant. `likelihood/tables.py` describes the tables, and `cpu.py` the arguments.

Most CPUs have no fast vector load from scattered places, and one such load keeps a whole loop from
being vectorised. So the cells are copied out in loops of their own, and the arithmetic goes between
them. Positions are float32 and indices unsigned, for the same reason.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, register_jitable

from sirenmdc.arrays import Array, Scalar

_FAST_MATH = {"reassoc", "contract", "nsz", "nnan", "ninf"}
_fast = register_jitable(fastmath=_FAST_MATH, error_model="numpy")
_inlined = register_jitable(fastmath=_FAST_MATH, error_model="numpy", forceinline=True)
_cached = njit(cache=True, nogil=True, error_model="numpy")
_intrinsic: Any = intrinsic


class Layout(NamedTuple):
    """The nodes, cut into pieces that are summed, and into runs of pieces that are read at once."""

    log_mass_1: Array
    log_mass_2: Array
    log_distance: Array
    weight: Array
    pieces: Array  # the first node of each piece, and then the number of nodes
    runs: Array  # the first piece of each run, and then the number of pieces
    longest: int  # the most nodes in a run


class Words(NamedTuple):
    """`Tables`, with each knot's value and its rise to the next in one 64-bit word.

    A look-up is then a single load.
    """

    mass: Array
    distance: Array
    rate: Array
    axes: Array
    carried: int  # the row of `distance` that is read beside the shift: C, or for `kde` z
    bend: Array  # like `mass`, for derivatives: the change of the rise across each cell


class Slices(NamedTuple):
    """How the slices of an evolving model are spaced. They are even in s / (s + bend), to `end`.

    Loops are given None for any other model, and are then compiled without this part.
    """

    bend: Scalar
    end: Scalar


class Derivatives(NamedTuple):
    """The derivatives of a sum with respect to each cell's value and its rise, side by side.

    The first axis runs over tasks, and the last over the cells and those numbers together.
    """

    mass: Array  # (2,): of A and of B, with all their slices
    distance: Array  # four numbers for each cell: of the shift, and then of the carried table
    rate: Array
    axes: Array


class _Reading(NamedTuple):
    """Where a run's nodes lie in the tables, and what is read there. The last axis is the node."""

    cell: Array  # (4,): in the tables of distance, of m1 and of m2; and the slice
    fraction: Array  # (4,): of the way to the next cell
    word: Array  # (6,): the shift and the carried table; A and B; A and B in the next slice
    weight: Array  # the node's own weight times A and B
    carried: Array
    by_weight: Array  # the derivative of the result with respect to `weight`
    by_carried: Array
    by_factor: Array  # (3,): with respect to A, B and the shift
    slope: Array  # (2,): of A and of B, per cell


@_inlined
def _new_reading(size: int) -> _Reading:
    size = (size | 31) + 17  # Rows that were a power of two apart would crowd one set of the cache.
    singles, doubles = np.empty((7, size), np.float32), np.empty((6, size))
    cell, word = np.empty((4, size), np.uint32), np.empty((6, size), np.uint64)
    derivatives = doubles[1], doubles[2], doubles[3:], singles[5:]
    return _Reading(cell, singles[:4], word, doubles[0], singles[4], *derivatives)


@_inlined
def _rise(word: Scalar) -> Scalar:
    return np.uint32(word >> np.uint64(32)).view(np.float32)


@_inlined
def _within(word: Scalar, fraction: Scalar) -> Scalar:
    return np.uint32(word).view(np.float32) + fraction * _rise(word)


@_inlined
def _blend(below: Scalar, above: Scalar, share: Scalar) -> Scalar:
    return below + share * (above - below)


@_inlined
def _split(position: Scalar) -> tuple[Scalar, Scalar]:
    cell = np.int32(position)
    return np.uint32(cell), position - np.float32(cell)


@_inlined
def _look_up(table: Array, position: Scalar) -> Scalar:
    cell, fraction = _split(position)
    return _within(table[cell], fraction)


@_fast
def _read(
    nodes: Layout, start: int, stop: int, tables: Words, slices: Slices | None, point: int,
    at: _Reading,
) -> None:  # fmt: skip
    """Look up these nodes in one point's tables."""
    log_distance, own_weight = nodes.log_distance[start:stop], nodes.weight[start:stop]
    mass, shifts = tables.mass[point], tables.distance[point, 0]
    others = tables.distance[point, tables.carried]
    mass_scale, log_low, origin, scale, _ = tables.axes[point]
    cell, fraction, word, weight, carried = at.cell, at.fraction, at.word, at.weight, at.carried
    count, (_, n_slices, size) = stop - start, mass.shape
    zero, top = np.float32(0), np.float32(size - 2)

    for i in range(count):
        cell[0, i], fraction[0, i] = _split((log_distance[i] - origin) * scale)
    for i in range(count):
        word[0, i], word[1, i] = shifts[cell[0, i]], others[cell[0, i]]
    shift = fraction[3]
    for i in range(count):
        carried[i] = _within(word[1, i], fraction[0, i])
        shift[i] = _within(word[0, i], fraction[0, i])
    for k, log_mass in enumerate((nodes.log_mass_1[start:stop], nodes.log_mass_2[start:stop]), 1):
        cells, fractions = cell[k], fraction[k]
        for i in range(count):
            position = np.sqrt(max(log_mass[i] - shift[i], zero) * mass_scale)
            cells[i], fractions[i] = _split(min(position, top))

    if slices is None:
        for i in range(count):
            word[2, i], word[3, i] = mass[0, 0, cell[1, i]], mass[1, 0, cell[2, i]]
        for i in range(count):
            primary = np.float64(_within(word[2, i], fraction[1, i]))
            weight[i] = primary * _within(word[3, i], fraction[2, i]) * own_weight[i]
    else:
        last = np.float32(n_slices - 1)
        for i in range(count):
            stretch = max(shift[i] - log_low, zero)
            place = stretch / ((stretch + slices.bend) * slices.end) * last
            cell[3, i], shift[i] = _split(min(place, last - np.float32(1e-3)))
        for i in range(count):
            for k in range(4):
                word[2 + k, i] = mass[k % 2, cell[3, i] + np.uint32(k // 2), cell[1 + k % 2, i]]
        for i in range(count):
            first, second, share = fraction[1, i], fraction[2, i], fraction[3, i]
            primary = np.float64(
                _blend(_within(word[2, i], first), _within(word[4, i], first), share)
            )
            secondary = _blend(_within(word[3, i], second), _within(word[5, i], second), share)
            weight[i] = primary * secondary * own_weight[i]


@_intrinsic
def _add_to_cell(_: Any, cells: Any, cell: Any, amounts: Any) -> Any:
    """`cells.reshape(-1, len(amounts))[cell] += amounts`, in one vector load and one store.

    Stores are what limits the gradient's speed, and numba would make one for each number.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: tuple) -> None:
        vector = ir.VectorType(ir.DoubleType(), amounts.count)
        data = context.make_array(cells)(context, builder, arguments[0]).data
        index = context.cast(builder, arguments[1], cell, types.uintp)
        place = builder.gep(builder.bitcast(data, vector.as_pointer()), [index])
        added = ir.Constant(vector, ir.Undefined)
        for k in range(amounts.count):
            value = builder.extract_value(arguments[2], k)
            added = builder.insert_element(added, value, ir.IntType(32)(k))
        builder.store(builder.fadd(builder.load(place, align=8), added), place, align=8)

    assert (cells.layout, cells.dtype, amounts.dtype) == ("C", types.float64, types.float64)
    return types.void(cells, cell, amounts), generate


@_inlined
def _deposit(cells: Array, cell: Scalar, fraction: Scalar, amount: float) -> None:
    """The reverse of a look-up."""
    _add_to_cell(cells, cell, (amount, amount * fraction))


@_fast
def _by_factors(own_weight: Array, bend: Array, at: _Reading, by_mass: Array) -> None:
    """Deposit the derivatives with respect to A and B, and find their slopes at each node.

    A slope is the cell's rise, corrected for where in the cell the node lies.
    """
    cell, fraction, word, slope = at.cell, at.fraction, at.word, at.slope
    by_weight, by_factor, count, half = at.by_weight, at.by_factor, len(own_weight), np.float32(0.5)
    for i in range(count):
        slope[0, i], slope[1, i] = bend[0, 0, cell[1, i]], bend[1, 0, cell[2, i]]
    for k in range(2):
        slopes, own, fractions = slope[k], word[2 + k], fraction[1 + k]
        by_own, other, others = by_factor[k], word[3 - k], fraction[2 - k]
        for i in range(count):
            slopes[i] = _rise(own[i]) + slopes[i] * (fractions[i] - half)
            by_own[i] = by_weight[i] * own_weight[i] * _within(other[i], others[i])
    primaries, secondaries = by_mass[0], by_mass[1]
    for i in range(count):
        _deposit(primaries, cell[1, i], fraction[1, i], by_factor[0, i])
        _deposit(secondaries, cell[2, i], fraction[2, i], by_factor[1, i])
    by_factor[2, :count] = 0


@_fast
def _by_evolving_factors(
    own_weight: Array, bend: Array, log_low: Scalar, slices: Slices, at: _Reading, by_mass: Array
) -> float:
    """The same between slices. The result is the derivative with respect to ln m_low."""
    cell, fraction, word, by_weight = at.cell, at.fraction, at.word, at.by_weight
    by_stretch, shares, count, half = at.by_factor[2], fraction[3], len(own_weight), np.float32(0.5)
    size, pace = np.uint32(bend.shape[2]), (bend.shape[1] - 1) * slices.bend / slices.end
    by_stretch[:count] = 0
    for k in range(2):
        slopes, by_own, fractions, others = (
            at.slope[k],
            at.by_factor[k],
            fraction[1 + k],
            fraction[2 - k],
        )
        below, above, other_below, other_above = word[2 + k], word[4 + k], word[3 - k], word[5 - k]
        bends, knots, cells = bend[k].ravel(), by_mass[k], cell[1 + k]
        for i in range(count):
            slopes[i] = bends[cell[3, i] * size + cells[i]]
        for i in range(count):
            slopes[i] *= fractions[i] - half
            slopes[i] += _blend(_rise(below[i]), _rise(above[i]), shares[i])
        for i in range(count):
            other = _within(other_below[i], others[i]), _within(other_above[i], others[i])
            by_own[i] = by_weight[i] * own_weight[i] * _blend(*other, shares[i])
        for i in range(count):
            change = _within(above[i], fractions[i]) - _within(below[i], fractions[i])
            by_stretch[i] += by_own[i] * change
        for i in range(count):
            first, later = cell[3, i] * size + cells[i], by_own[i] * shares[i]
            _deposit(knots, first, fractions[i], by_own[i] - later)
            _deposit(knots, first + size, fractions[i], later)
    by_low = 0.0
    for i in range(count):
        by_stretch[i] *= pace / (_within(word[0, i], fraction[0, i]) - log_low + slices.bend) ** 2
        by_low -= by_stretch[i]
    return by_low


@_fast
def _spread_back(
    own_weight: Array, tables: Words, slices: Slices | None, point: int, at: _Reading,
    out: Derivatives, task: int,
) -> None:  # fmt: skip
    """The reverse of `_read`: from `by_weight` and `by_carried` to the tables' derivatives."""
    mass_scale, log_low, bend = tables.axes[point, 0], tables.axes[point, 1], tables.bend[point]
    if slices is None:
        _by_factors(own_weight, bend, at, out.mass[task])
    else:
        out.axes[task, 1] += _by_evolving_factors(
            own_weight, bend, log_low, slices, at, out.mass[task]
        )

    # A position in a table of mass is sqrt(mass_scale (ln m_det - shift)).
    cell, fraction, by_shift, count = at.cell, at.fraction, at.by_factor[2], len(own_weight)
    by_scale = 0.0
    for k in range(2):
        cells, fractions, by_factor, slopes = (
            cell[1 + k],
            fraction[1 + k],
            at.by_factor[k],
            at.slope[k],
        )
        for i in range(count):
            position = max(np.float32(np.int32(cells[i])) + fractions[i], np.float32(1e-6))
            by_position = by_factor[i] * slopes[i]
            by_scale += by_position * position
            by_shift[i] -= by_position * (np.float32(0.5) * mass_scale / position)
    out.axes[task, 0] += by_scale / (2 * mass_scale)

    by_distance, by_carried = out.distance[task], at.by_carried
    for i in range(count):
        place, shift, carried = fraction[0, i], by_shift[i], by_carried[i]
        amounts = shift, shift * place, carried, carried * place
        _add_to_cell(by_distance, cell[0, i], amounts)


@_fast
def _plain_sums(weight: Array, rate: Array, start: int, stop: int) -> tuple[float, float]:
    """The sum of weight * rate over a piece (Eq. 6 or 7), and the sum of the terms' squares."""
    total, square = 0.0, 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        term = weight[i] * rate[i]
        total += term
        square += term * term
    return total, square


@_fast
def _plain_derivatives(at: _Reading, count: int) -> None:
    """`by_weight` holds each node's factor on entry."""
    weight, carried, by_weight, by_carried = at.weight, at.carried, at.by_weight, at.by_carried
    for i in range(count):
        by_carried[i] = by_weight[i] * weight[i]
        by_weight[i] *= carried[i]


@_cached
def sum_terms(
    nodes: Layout, tables: Words, slices: Slices | None, floor: Array, sums: Array,
    out: Derivatives, n_parts: int, first_task: int, stop_task: int,
) -> None:  # fmt: skip
    """Fill `sums`, as (2, point, piece), for some tasks. A task is one point's part of the runs.

    If `out` has any tasks, add to it the derivatives of sum(ln(piece's sum + floor)), or, where
    there is no `floor`, those of the plain sum of the pieces. If the columns hold several sets of
    nodes, one after another, the points take them in turn.
    """
    at, pieces, n_runs = _new_reading(nodes.longest), nodes.pieces, len(nodes.runs) - 1
    n_points, by_weight = sums.shape[1], at.by_weight
    for task in range(first_task, stop_task):
        part, point = divmod(task, n_points)
        for run in range(n_runs * part // n_parts, n_runs * (part + 1) // n_parts):
            first, last = nodes.runs[run], nodes.runs[run + 1]
            own_set = point * pieces[-1] % len(nodes.weight)
            start, stop = own_set + pieces[first], own_set + pieces[last]
            _read(nodes, start, stop, tables, slices, point, at)
            for k in range(first, last):
                a, b = pieces[k] - pieces[first], pieces[k + 1] - pieces[first]
                total, sums[1, point, k] = _plain_sums(at.weight, at.carried, a, b)
                sums[0, point, k] = total
                if len(out.mass):
                    factor = _inverse(total + floor[point, k]) if floor.size else 1.0
                    for i in range(np.uint64(a), np.uint64(b)):
                        by_weight[i] = factor
            if len(out.mass):
                _plain_derivatives(at, stop - start)
                _spread_back(nodes.weight[start:stop], tables, slices, point, at, out, task)


@_inlined
def _inverse(total: float) -> float:
    """An event that is impossible has no gradient to follow."""
    return 1 / total if total > 1e-200 else 0.0


@_fast
def _add_shares(at: _Reading, start: int, stop: int, factor: float, moments: Array) -> None:
    weight, carried, total, square = at.weight, at.carried, moments[0], moments[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        share = weight[i] * carried[i] * factor
        total[i] += share
        square[i] += share * share


@_cached
def share_moments(
    nodes: Layout, tables: Words, slices: Slices | None, totals: Array, sums: Array, mean: Array,
    deviation: Array, first_run: int, stop_run: int,
) -> None:  # fmt: skip
    """The mean and the deviation, over the points, of each node's share of its group's sum.

    A piece is a whole group, whose sums go into `sums` as (point, piece), unless `totals` gives
    the sum of all the pieces at each point.
    """
    at, pieces, n_points = _new_reading(nodes.longest), nodes.pieces, len(tables.mass)
    for run in range(first_run, stop_run):
        first, last = nodes.runs[run], nodes.runs[run + 1]
        start, stop = pieces[first], pieces[last]
        moments = np.zeros((2, stop - start))
        for point in range(n_points):
            _read(nodes, start, stop, tables, slices, point, at)
            for k in range(first, last):
                a, b = pieces[k] - start, pieces[k + 1] - start
                sums[point, k] = _plain_sums(at.weight, at.carried, a, b)[0]
                _add_shares(
                    at, a, b, _inverse(totals[point] if totals.size else sums[point, k]), moments
                )
        for i in range(stop - start):
            average = moments[0, i] / n_points
            mean[start + i] = average
            deviation[start + i] = np.sqrt(max(moments[1, i] / n_points - average**2, 0.0))


@_inlined
def half_width(total: Array, square: Array, first: Array, second: Array) -> Array:
    """Scott's factor times the deviation in z, from the sums of w, w^2, w z and w z^2."""
    variance = abs(second / total - (first / total) ** 2)
    return (square / total**2) ** 0.2 * (variance + 1e-30) ** 0.5


@_fast
def _moments(weight: Array, z: Array, low: float) -> tuple[float, float, float, float]:
    total, square, first, second = 0.0, 0.0, 0.0, 0.0
    for i in range(len(z)):
        total += weight[i]
        square += weight[i] * weight[i]
        first += weight[i] * (z[i] - low)
        second += weight[i] * (z[i] - low) ** 2
    return total, square, first, second


@_inlined
def _bin_of(z: Scalar, low: Scalar, per_z: Scalar, n_bins: int) -> Scalar:
    position: Scalar = np.int32((z - low) * per_z)
    return np.uint32(min(max(position, 0), n_bins - 1))


@_inlined
def _rate_position(z: float, scale: Scalar, size: int) -> Scalar:
    return min(np.sqrt(np.sqrt(np.float32(max(z, 0.0)))) * scale, np.float32(size - 2))


@_fast
def _smoothed_integral(
    weight: Array, z: Array, ends: tuple, rate: Array, scale: Scalar, rule: Array, bins: Array
) -> tuple[float, float, float]:
    """One event's integral (Eq. 8 to 10), and the sums of its weights and of their squares.

    `rule` has the nodes and the weights of a quadrature under the kernel. `bins` is filled in.
    """
    low, step = ends
    total, square, first, second = _moments(weight, z, low)
    if square == 0:
        return 0.0, 0.0, 0.0
    bins[:], per_z = 0, np.float32(1 / step)
    for i in range(len(z)):
        bins[_bin_of(z[i], low, per_z, len(bins))] += weight[i]
    width, integral = half_width(total, square, first, second), 0.0
    for k in range(rule.shape[1]):
        for b in range(len(bins)):
            position = _rate_position(low + (b + 0.5) * step + rule[0, k] * width, scale, len(rate))
            integral += rule[1, k] * bins[b] * _look_up(rate, position)
    return integral, total, square


@_fast
def _smoothed_derivatives(
    weight: Array, z: Array, ends: tuple, rate: Array, scale: Scalar, rule: Array, bins: Array,
    factor: float, by_weight: Array, by_z: Array, by_rate: Array,
) -> None:  # fmt: skip
    """The derivatives of `factor` times that integral.

    A sample moves as its own redshift does, and not as its bin's centre. Otherwise the derivative
    would miss the samples that pass from bin to bin.
    """
    (low, step), n_bins = ends, len(bins)
    total, square, first, second = _moments(weight, z, low)
    width, by_width = half_width(total, square, first, second), 0.0
    height, slope = np.zeros(n_bins), np.zeros(n_bins)
    for k in range(rule.shape[1]):
        share = factor * rule[1, k]
        for b in range(n_bins):
            where = low + (b + 0.5) * step + rule[0, k] * width
            position = _rate_position(where, scale, len(rate))
            cell, fraction = _split(position)
            height[b] += share * _within(rate[cell], fraction)
            _deposit(by_rate, cell, fraction, share * bins[b])
            if where > 0 and position < len(rate) - 2:
                climb = share * _rise(rate[cell]) * position / (4 * where)
                slope[b] += climb
                by_width += climb * bins[b] * rule[0, k]

    # ln(width) = 0.2 ln(square) - 0.4 ln(total) + 0.5 ln(variance).
    mean, per_z = first / total, np.float32(1 / step)
    variance, by_log_width = abs(second / total - mean**2) + 1e-30, by_width * width
    by_spread = by_log_width / (total * variance)
    by_own, by_total = 0.4 * by_log_width / square, -0.9 * by_log_width / total
    for i in range(len(z)):
        b, offset = _bin_of(z[i], low, per_z, n_bins), z[i] - low - mean
        by_weight[i] = height[b] + by_own * weight[i] + by_total + 0.5 * by_spread * offset**2
        by_z[i] = weight[i] * (slope[b] + by_spread * offset)


@_cached
def integrate_densities(
    nodes: Layout, tables: Words, slices: Slices | None, ends: Array, rule: Array, n_bins: int,
    sums: Array, out: Derivatives | None, n_parts: int, first_task: int, stop_task: int,
) -> None:  # fmt: skip
    """As `sum_terms`, for `kde`. `sums` is (3, point, event), and `ends` each event's ln dL.

    Without derivatives `out` is None, since a small fit needs none and they are slow to compile.
    """
    at, pieces, n_runs = _new_reading(nodes.longest), nodes.pieces, len(nodes.runs) - 1
    n_points, bins = sums.shape[1], np.empty(n_bins)
    for task in range(first_task, stop_task):
        part, point = divmod(task, n_points)
        redshifts, rate = tables.distance[point, tables.carried], tables.rate[point]
        _, _, origin, scale, rate_scale = tables.axes[point]
        for run in range(n_runs * part // n_parts, n_runs * (part + 1) // n_parts):
            first, last = nodes.runs[run], nodes.runs[run + 1]
            start, stop = pieces[first], pieces[last]
            _read(nodes, start, stop, tables, slices, point, at)
            for k in range(first, last):
                a, b = pieces[k] - start, pieces[k + 1] - start
                low = _look_up(redshifts, (ends[k, 0] - origin) * scale)
                high = _look_up(redshifts, (ends[k, 1] - origin) * scale)
                binning = low, (high - low + 1e-12) / n_bins
                event = at.weight[a:b], at.carried[a:b], binning, rate, rate_scale, rule, bins
                integral, sums[1, point, k], sums[2, point, k] = _smoothed_integral(*event)
                sums[0, point, k] = integral
                if out is not None:
                    by_weight, by_z = at.by_weight[a:b], at.by_carried[a:b]
                    if _inverse(integral):
                        _smoothed_derivatives(*event, 1 / integral, by_weight, by_z, out.rate[task])
                    else:
                        by_weight[:], by_z[:] = 0, 0
            if out is not None:
                _spread_back(nodes.weight[start:stop], tables, slices, point, at, out, task)
