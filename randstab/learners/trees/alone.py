"""Trees that no refit shares, grown with less bookkeeping. They are those that `growth` grows.

It takes one sum, the best thresholds and no gaps. A column of two values, as a category gives, is
one bit of each row's flags, so that its split is a masked sum and its being constant costs nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import (
    compiled_exact,
    compiled_inline,
    compiled_loop,
    compiled_strict,
    greater,
    lesser,
)
from randstab.learners.trees.growth import GAPS_GO_LEFT, LEAF, LEFT, RIGHT, Nodes
from randstab.learners.trees.splits import (
    LEAST_VARIANCE,
    TIE,
    RankedRows,
    Rules,
    are_apart,
    hashed,
    midpoint,
)

_ONE, _NONE = np.uint64(1), np.uint64(0)


class Bench(NamedTuple):
    flags: Array
    """Of each row."""
    masks: Array
    """Each column's bit, or 0."""
    order: Rows
    """Two lines of rows; a node's are in the line of its depth."""
    gathered: Array
    """For the rows of one node: their weights, and their weighted deviations."""
    own_flags: Array
    bins: Array
    """For each code, its weight and its sum as one complex number. All 0 between columns."""
    counts: Rows
    occupied: Array
    present: Rows
    slots: Rows
    swaps: Rows
    tasks: Rows
    paths: Array
    means: Array


def suits(table: RankedRows, rules: Rules) -> bool:
    return table.sums == 1 and not rules.random_thresholds and len(table.codes) == len(table.kinds)


def bench_for(table: RankedRows) -> Bench:
    (columns, rows), distinct, starts = table.codes.shape, np.diff(table.starts), table.starts[:-1]
    pairs = np.flatnonzero(distinct == 2)
    pairs = pairs[table.values[starts[pairs] + 1] > table.ceilings[starts[pairs]]][:64]
    masks, codes = np.zeros(columns, np.uint64), int(distinct.max())
    masks[pairs] = _ONE << np.arange(len(pairs), dtype=np.uint64)
    return Bench(
        masks[pairs] @ table.codes[pairs].astype(np.uint64),
        masks,
        np.empty((2, rows + 1), np.uint32),
        np.empty((2, rows)),
        np.empty(rows, np.uint64),
        np.zeros(codes, np.complex128),
        np.zeros(codes, np.int64),
        np.zeros(codes // 64 + 1, np.uint64),
        np.empty(codes + 1, np.uint32),
        table.slots.copy(),
        np.empty(len(table.slots), np.int64),
        np.empty((rows + 2, 4), np.int64),
        np.empty(rows + 2, np.uint64),
        np.empty(rows + 2),
    )


@compiled_exact
def grow_alone(
    table: RankedRows, rules: Rules, weights: Array, seed: np.uint64, nodes: Nodes, bench: Bench
) -> int:
    """Returns the root. `nodes` needs room for two for each row."""
    size, root, mass, total = 0, nodes.used[0], 0.0, 0.0
    for row in range(len(weights)):
        bench.order[0, size] = row
        size += weights[row] > 0.0
        mass, total = mass + weights[row], total + weights[row] * table.amounts[row]
    waiting = _wait(bench, 0, 0, size, root, 0, seed, total / mass)
    nodes.used[0] += 1
    while waiting > 0:
        waiting -= 1
        task, path = bench.tasks[waiting], bench.paths[waiting]
        start, stop, node, depth = task[0], task[1], task[2], task[3]
        rows, links = bench.order[depth & 1, start:stop], nodes.links[node]
        column, lower, upper, mean_left, mean_right = LEAF, 0, 0, 0.0, 0.0
        if depth < rules.max_depth and len(rows) >= max(rules.min_split, 2 * rules.min_leaf):
            found = _best_split(table, rules, weights, rows, path, bench.means[waiting], bench)
            column, lower, upper, mean_left, mean_right = found
        links[0] = column
        if column == LEAF:
            links[LEFT] = nodes.used[1]
            nodes.leaves[nodes.used[1], 0] = (
                np.rint(_leaf(table, weights, rows) / nodes.grid) * nodes.grid
            )
            nodes.used[1] += 1
            continue
        on_left = _partition(
            table.codes[column], lower, rows, bench.order[1 - (depth & 1), start:stop]
        )
        links[LEFT], links[RIGHT], links[GAPS_GO_LEFT] = (
            nodes.used[0],
            nodes.used[0] + 1,
            2 * on_left > len(rows),
        )
        nodes.thresholds[node] = midpoint(table, column, lower, upper)
        nodes.ends[node, 0], nodes.ends[node, 1] = (
            table.starts[column] + lower,
            table.starts[column] + upper,
        )
        nodes.used[0] += 2
        middle, depth = start + on_left, depth + 1
        waiting = _wait(
            bench, waiting, middle, stop, links[RIGHT], depth, hashed(path, RIGHT), mean_right
        )
        waiting = _wait(
            bench, waiting, start, middle, links[LEFT], depth, hashed(path, LEFT), mean_left
        )
    return root


@compiled_inline
def _wait(
    bench: Bench,
    slot: int,
    start: int,
    stop: int,
    node: int,
    depth: int,
    path: np.uint64,
    mean: float,
) -> int:
    task, bench.paths[slot], bench.means[slot] = bench.tasks[slot], path, mean
    task[0], task[1], task[2], task[3] = start, stop, node, depth
    return slot + 1


@compiled_inline
def _leaf(table: RankedRows, weights: Array, rows: Rows) -> float:
    mass, total, pure = 0.0, 0.0, True
    for row in rows:
        mass, total = mass + weights[row], total + weights[row] * table.amounts[row]
        pure &= table.amounts[row] == table.amounts[rows[0]]
    if len(rows) == 0:
        return 0.0
    return table.amounts[rows[0]] if pure else total / mass


@compiled_inline
def _partition(codes: Rows, cut: int, rows: Rows, out: Rows) -> int:
    """Each side keeps its order, which decides how a leaf's sum rounds."""
    left, right = 0, 0
    for row in rows:
        goes_left = codes[row] <= cut
        out[np.uint32(left)], rows[np.uint32(right)] = row, row
        left, right = left + goes_left, right + (not goes_left)
    for n in range(right):
        out[np.uint32(left + n)] = rows[n]
    return left


@compiled_inline
def _best_split(
    table: RankedRows,
    rules: Rules,
    weights: Array,
    rows: Rows,
    path: np.uint64,
    mean: float,
    bench: Bench,
) -> tuple[int, int, int, float, float]:
    """Its column, the codes on either side, and each side's mean. `mean` is near the node's."""
    masses, sums, flags = (
        bench.gathered[0, : len(rows)],
        bench.gathered[1, : len(rows)],
        bench.own_flags,
    )
    mass, total, spread, least, most, some, every = 0.0, 0.0, 0.0, np.inf, -np.inf, _NONE, ~_NONE
    for n, row in enumerate(rows):
        amount, weight, flags[n] = table.amounts[row], weights[row], bench.flags[row]
        masses[n], sums[n] = weight, weight * (amount - mean)
        mass, total, spread = mass + weight, total + sums[n], spread + sums[n] * (amount - mean)
        least, most = lesser(least, amount), greater(most, amount)
        some, every = some | flags[n], every & flags[n]
    spread -= total * total / mass
    if least == most or spread <= LEAST_VARIANCE * mass:
        return LEAF, 0, 0, 0.0, 0.0
    order, drawn, tried, varied, tolerance = bench.slots, 0, 0, False, TIE * spread
    best, top, at_best = LEAF, -np.inf, 0j
    lower: Any = 0
    upper: Any = 0
    while drawn < len(order) and (tried < rules.max_features or not varied):
        draw = hashed(path, drawn + 3) >> np.uint64(32)
        other = np.uint32(drawn + np.int64((draw * np.uint64(len(order) - drawn)) >> np.uint64(32)))
        column = order[other]
        order[other], order[drawn], bench.swaps[drawn] = order[drawn], column, other
        drawn, tried = drawn + 1, tried + (column >= 0)
        if column < 0:
            continue
        mask = bench.masks[column]
        if mask & (some ^ every):
            varied = True
            count, left = _unflagged(flags, mask, masses, sums)
            gain = _gain(left, mass, total)
            if gain > top + tolerance and min(count, len(rows) - count) >= rules.min_leaf:
                best, lower, upper, top, at_best = column, 0, 1, gain, left
        elif mask == _NONE:
            found = _fill_bins(table, column, rows, rules.min_leaf > 1, bench)
            present = bench.present[:found]
            varied |= are_apart(table, column, present[0], present[found - 1])
            left, count = 0j, 0
            for place in range(found - 1):
                code = present[place]
                left, bench.bins[code] = left + bench.bins[code], 0j
                if rules.min_leaf > 1:
                    count, bench.counts[code] = count + bench.counts[code], 0
                    if min(count, len(rows) - count) < rules.min_leaf:
                        continue
                if _beats(left, mass, total, top + tolerance) and are_apart(
                    table, column, code, present[place + 1]
                ):
                    best, lower, upper = column, np.int64(code), np.int64(present[place + 1])
                    top, at_best = _gain(left, mass, total), left
            bench.bins[present[found - 1]], bench.counts[present[found - 1]] = 0j, 0
    for step in range(drawn - 1, -1, -1):
        other = np.uint32(bench.swaps[step])
        order[step], order[other] = order[other], order[step]
    right = (total - at_best.imag) / (mass - at_best.real)
    return best, lower, upper, mean + at_best.imag / at_best.real, mean + right


@compiled_inline
def _gain(left: complex, mass: float, total: float) -> float:
    return (left.imag * mass - total * left.real) ** 2 / (left.real * (mass - left.real) * mass)


@compiled_inline
def _beats(left: complex, mass: float, total: float, bar: float) -> bool:
    """Whether the gain is over the bar, without a division."""
    return (left.imag * mass - total * left.real) ** 2 > bar * mass * left.real * (mass - left.real)


@compiled_loop
def _unflagged(flags: Array, mask: np.uint64, masses: Array, sums: Array) -> tuple[int, complex]:
    count, mass, total = 0, 0.0, 0.0
    for n in range(len(masses)):
        is_clear = (flags[n] & mask) == _NONE
        share = np.float64(is_clear)
        count, mass, total = count + is_clear, mass + share * masses[n], total + share * sums[n]
    return count, complex(mass, total)


@compiled_inline
def _fill_bins(table: RankedRows, column: int, rows: Rows, counted: Any, bench: Bench) -> int:
    """Lists the codes that the rows have, in order and with no sort. Returns how many."""
    codes, bins, occupied, present = table.codes[column], bench.bins, bench.occupied, bench.present
    distinct, found = table.starts[column + 1] - table.starts[column], 0
    few = distinct <= 4 * len(rows)
    for n, row in enumerate(rows):
        code = np.uint32(codes[row])
        bins[code] += complex(bench.gathered[0, n], bench.gathered[1, n])
        if counted:
            bench.counts[code] += 1
        if not few:
            occupied[code >> np.uint32(6)] |= _ONE << np.uint64(code & np.uint32(63))
    for rank in range(distinct if few else 0):
        present[np.uint32(found)] = rank
        found += bins[rank].real > 0.0
    for word in range(0 if few else (distinct + 63) >> 6):
        bits, occupied[word] = occupied[word], 0
        while bits:
            present[np.uint32(found)] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - _ONE
            found += 1
    return found


@compiled_strict
def grow_each(
    table: RankedRows,
    rules: Rules,
    weights: Array,
    seeds: Array,
    roots: Rows,
    nodes: Nodes,
    bench: Bench,
) -> None:
    for tree in range(len(roots)):
        roots[tree, 0] = roots[tree, 1] = grow_alone(
            table, rules, weights[tree], seeds[tree], nodes, bench
        )
