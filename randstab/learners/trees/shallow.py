"""A shallow regression tree that tries every feature, as boosting usually grows.

One pass over a node's rows fills the bins of all the features, and the larger child's bins are
its parent's less the smaller's. That pays while a tree has few nodes, since each walks every bin.
"""

from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline, compiled_loop
from randstab.learners.trees.growth import LEAF, LEFT, RIGHT, Nodes
from randstab.learners.trees.splits import (
    LEAST_VARIANCE,
    SLOT,
    TIE,
    RankedRows,
    Rules,
    Split,
    are_apart,
    hashed,
    midpoint,
)

DEEPEST, _BLOCK = 5, 32


class Histograms(NamedTuple):
    cells: Rows
    """(rows, features): the bin of each value, among those of all the features."""
    counts: Rows
    sums: Array
    """(waiting nodes, bins), as `counts` is."""
    all_rows: Rows
    """The counts of the whole table."""
    order: Rows
    spare: Rows
    tasks: Rows
    paths: Array


def histograms_for(table: RankedRows) -> Histograms:
    cells = (table.codes.T + table.starts[:-1]).astype(np.uint32, order="C")
    shape = DEEPEST + 2, len(table.values)
    return Histograms(
        cells,
        np.empty(shape, np.int32),
        np.empty(shape),
        np.bincount(cells.ravel(), minlength=shape[1]).astype(np.int32),
        np.empty(len(cells) + 1, np.uint32),
        np.empty(len(cells) + 1, np.uint32),
        np.empty((shape[0], 4), np.int64),
        np.empty(shape[0], np.uint64),
    )


@compiled_exact
def grow_shallow(
    table: RankedRows,
    rules: Rules,
    weights: Array,
    seed: np.uint64,
    nodes: Nodes,
    bins: Histograms,
    leaves: Rows,
) -> int:
    """Returns the root, and leaves the leaves' values unset. Weights are 0 or 1.

    `leaves` gets the leaf of each row that has weight.
    """
    size, root = 0, nodes.used[0]
    for row in range(len(weights)):
        bins.order[size] = row
        size += weights[row] > 0.0
    slot: Any = np.int64(0)  # a literal would have each callee compiled twice
    _fill(table, bins, bins.order[:size], slot)
    _wait(bins, slot, 0, size, root, 0, seed)
    nodes.used[0] += 1
    while slot >= 0:
        start, stop, node, depth = (
            bins.tasks[slot, 0],
            bins.tasks[slot, 1],
            bins.tasks[slot, 2],
            bins.tasks[slot, 3],
        )
        rows, path, split = bins.order[start:stop], bins.paths[slot], Split(LEAF, 0, 0, 0.0, False)
        if depth < rules.max_depth and len(rows) >= rules.min_split:
            split = _best_split(table, rules, bins, rows, slot, path)
        links = nodes.links[node]
        links[0], nodes.thresholds[node] = split.feature, split.threshold
        if split.feature == LEAF:
            links[LEFT] = nodes.used[1]
            for row in rows:
                leaves[row] = nodes.used[1]
            nodes.used[1] += 1
            slot -= 1
            continue
        middle = start + _partition(table.codes[split.feature], split.lower, rows, bins.spare)
        links[LEFT], links[RIGHT] = nodes.used[0], nodes.used[0] + 1
        nodes.used[0] += 2
        left_is_smaller = middle - start <= stop - middle
        _wait(
            bins, slot + left_is_smaller, start, middle, links[LEFT], depth + 1, hashed(path, LEFT)
        )
        _wait(
            bins,
            slot + 1 - left_is_smaller,
            middle,
            stop,
            links[RIGHT],
            depth + 1,
            hashed(path, RIGHT),
        )
        slot += 1
        if depth + 1 < rules.max_depth:
            _fill(table, bins, bins.order[bins.tasks[slot, 0] : bins.tasks[slot, 1]], slot)
            _subtract(bins.counts[slot - 1], bins.counts[slot])
            _subtract(bins.sums[slot - 1], bins.sums[slot])
    return root


@compiled_inline
def _wait(
    bins: Histograms, slot: int, start: int, stop: int, node: int, depth: int, path: np.uint64
) -> None:
    task = bins.tasks[slot]
    task[0], task[1], task[2], task[3], bins.paths[slot] = start, stop, node, depth, path


@compiled_exact
def _subtract(whole: Array, part: Array) -> None:
    for cell in range(len(whole)):
        whole[cell] -= part[cell]


@compiled_exact
def _fill(table: RankedRows, bins: Histograms, rows: Rows, slot: int) -> None:
    counts, sums, is_whole = bins.counts[slot], bins.sums[slot], len(rows) == len(bins.cells)
    for cell in range(len(sums)):
        counts[cell], sums[cell] = bins.all_rows[cell] if is_whole else 0, 0.0
    for row in rows:
        cells, amount = bins.cells[row], table.amounts[row]
        if is_whole:
            for feature in range(len(cells)):
                sums[cells[feature]] += amount
        else:
            for feature in range(len(cells)):
                cell = cells[feature]
                sums[cell] += amount
                counts[cell] += 1


@compiled_inline
def _partition(codes: Rows, cut: int, rows: Rows, spare: Rows) -> int:
    left, right = 0, 0
    for n in range(len(rows)):
        row = rows[np.uint32(n)]
        on_left = codes[row] <= cut
        rows[np.uint32(left)], spare[np.uint32(right)] = row, row
        left, right = left + on_left, right + (not on_left)
    for n in range(right):
        rows[np.uint32(left + n)] = spare[n]
    return left


@compiled_exact
def _best_split(
    table: RankedRows, rules: Rules, bins: Histograms, rows: Rows, slot: int, path: np.uint64
) -> Split:
    """The gain goes as (the left side's sum about the mean)^2 / (rows left * rows right).
    Among features that tie, the one with the least hash wins.
    """
    total, squares, pure, size = 0.0, 0.0, True, len(rows)
    for row in rows:
        total, squares = total + table.amounts[row], squares + table.amounts[row] ** 2
        pure &= table.amounts[row] == table.amounts[rows[0]]
    if pure or squares / size - (total / size) ** 2 <= LEAST_VARIANCE:
        return Split(LEAF, 0, 0, 0.0, False)
    mean, tolerance = total / size, TIE * squares / size
    top, chosen, cut, priority = -np.inf, LEAF, 0, np.uint64(0)
    for feature in range(len(table.codes)):
        first, last = table.starts[feature], table.starts[feature + 1]
        counts, sums, own = (
            bins.counts[slot, first:last],
            bins.sums[slot, first:last],
            hashed(path, table.about[feature, SLOT] + 3),
        )
        bar = max(top - tolerance if own < priority else top + tolerance, -1.0)
        rows_left, sum_left = 0, 0.0
        for block in range(0, len(counts), _BLOCK):
            end = min(block + _BLOCK, len(counts))
            if end - block == _BLOCK:  # most blocks cannot hold the best split, by a bound
                more, added, swing = _totals(counts[block:end], sums[block:end], mean)
                before, after = sum_left - mean * rows_left, added - mean * more
                reach, held = abs(before + after / 2) + swing / 2, rows_left + more
                pairs = min(max(rows_left, 1) * (size - max(rows_left, 1)), held * (size - held))
                if more == 0 or reach**2 * (1 + 1e-9) < bar * pairs:
                    rows_left, sum_left = held, sum_left + added
                    continue
            for code in range(block, end):
                rows_left, sum_left = rows_left + counts[code], sum_left + sums[code]
                square, pairs = (sum_left - mean * rows_left) ** 2, rows_left * (size - rows_left)
                if (
                    square > bar * pairs
                    and counts[code] > 0
                    and min(rows_left, size - rows_left) >= rules.min_leaf
                    and are_apart(table, feature, code, _next_code(counts, code))
                ):
                    top, chosen, cut, priority = square / pairs, feature, code, own
                    bar = top + tolerance
    if chosen == LEAF:
        return Split(LEAF, 0, 0, 0.0, False)
    upper = _next_code(bins.counts[slot, table.starts[chosen] :], cut)
    return Split(chosen, cut, upper, midpoint(table, chosen, cut, upper), False)


@compiled_loop
def _totals(counts: Rows, sums: Array, mean: float) -> tuple[int, float, float]:
    """Of a block's rows, their sums, and the sizes of those about the mean."""
    rows, total, swing = 0, 0.0, 0.0
    for code in range(_BLOCK):
        rows, total = rows + counts[code], total + sums[code]
        swing += abs(sums[code] - mean * counts[code])
    return rows, total, swing


@compiled_inline
def _next_code(counts: Rows, code: int) -> int:
    code += 1
    while counts[code] == 0:
        code += 1
    return code
