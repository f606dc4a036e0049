"""Grows a tree together with the trees that it would be without some rows.

A refit's tree shares every subtree that its removed rows do not reach. So a refit has nodes of
its own only along those rows' paths. At each node, the refits that part the rows alike go on
together, so a subtree that several of them need in place of the usual one is grown once.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline
from randstab.learners.trees.splits import RankedRows, Rules, Scan, Split, best_split, hashed
from randstab.learners.trees.without_a_row import UNKNOWN, shortlist, split_without

LEAF, LEFT, RIGHT, GAPS_GO_LEFT = -1, 1, 2, 3
_NO_NODE = _DONE = -1


class Nodes(NamedTuple):
    links: Rows
    """For each node: its feature, LEFT and RIGHT child, and GAPS_GO_LEFT; or LEAF, and its row of
    `leaves`.
    """
    thresholds: Array
    ends: Rows
    """The codes on either side of each threshold."""
    leaves: Array
    """With several sums, the first are the pure leaves."""
    used: Rows
    """How many nodes and leaves."""
    grid: float
    """Leaves are rounded to multiples of it, so that sums over trees are exact in any order."""


class Work(NamedTuple):
    stack: Rows
    """Each waiting task's rows; the removed ones among them; and the node of each one's refit."""
    tasks: Rows
    paths: Array
    kept: Rows
    is_removed: Array
    features: Rows
    cuts: Rows
    """For each removed row, how its refit parts the node."""


def work_for(rows: int, removed: int, room: int = 1) -> Work:
    size = room * 16 * (rows + 2 * removed)
    return Work(
        np.empty(size, np.int32),
        np.empty((room * 1024, 5), np.int64),
        np.empty(room * 1024, np.uint64),
        np.empty(rows + 1, np.int32),
        np.zeros(rows, bool),
        np.empty(removed, np.int32),
        np.empty(removed, np.int32),
    )


@compiled_exact
def grow(
    table: RankedRows,
    rules: Rules,
    weights: Array,
    seed: np.uint64,
    offsets: Rows,
    removed: Rows,
    roots: Rows,
    nodes: Nodes,
    scan: Scan,
    work: Work,
) -> bool:
    """Fills `roots`: that of the whole tree, then of the tree without each removed[offsets[b]:
    offsets[b + 1]]. False if `nodes` or `work` ran out of room.
    """
    stack, rows, count = work.stack, 0, 0
    if nodes.used[0] + len(roots) > len(nodes.links):
        return False
    for row in range(len(weights)):
        stack[rows] = row
        rows += weights[row] > 0.0
    for row in removed:
        count += weights[row] > 0.0
    roots[0], place = _new_node(nodes), rows
    for refit in range(len(offsets) - 1):
        roots[refit + 1] = roots[0]
        for row in removed[offsets[refit] : offsets[refit + 1]]:
            if weights[row] > 0.0:
                if roots[refit + 1] == roots[0]:
                    roots[refit + 1] = _new_node(nodes)
                stack[place], stack[place + count] = row, roots[refit + 1]
                place += 1
    waiting = _push(work, 0, 0, rows, count, roots[0], 0, seed)
    while waiting > 0:
        waiting = _visit(table, rules, weights, nodes, scan, work, waiting - 1)
    return waiting == 0


@compiled_inline
def _new_node(nodes: Nodes) -> int:
    nodes.used[0] += 1
    return nodes.used[0] - 1


@compiled_inline
def _push(
    work: Work,
    slot: int,
    start: int,
    rows: int,
    removed: int,
    node: int,
    depth: int,
    path: np.uint64,
) -> int:
    task = work.tasks[slot]
    task[0], task[1], task[2], task[3], task[4], work.paths[slot] = (
        start,
        rows,
        removed,
        node,
        depth,
        path,
    )
    return slot + 1


@compiled_inline
def _end_of_refit(owners: Rows, first: int) -> int:
    last = first + 1
    while last < len(owners) and owners[last] == owners[first]:
        last += 1
    return last


@compiled_exact
def _visit(
    table: RankedRows, rules: Rules, weights: Array, nodes: Nodes, scan: Scan, work: Work, slot: int
) -> int:
    """Splits one task's node for all its refits. Returns how many tasks wait, or -1 for no room."""
    task, path = work.tasks[slot], work.paths[slot]
    start, size, count, whole, depth = task[0], task[1], task[2], task[3], task[4]
    rows, end = work.stack[start : start + size], start + size + 2 * count
    removed, owners = work.stack[start + size : end - count], work.stack[end - count : end]
    if nodes.used[0] + 4 * count + 2 > len(nodes.links) or nodes.used[1] + count + 1 > len(
        nodes.leaves
    ):
        return -1

    usual, scanned, pure = Split(LEAF, 0, 0, 0.0, False), whole != _NO_NODE or count > 1, False
    if scanned:
        usual = best_split(table, rules, weights, rows, depth, path, scan, count > 0)
    if whole != _NO_NODE:
        pure = _write(table, weights, rows, usual, nodes, whole)
    if usual.feature != LEAF and count > 0:
        shortlist(table, rules, weights, removed, scan)
    first = 0
    while first < count:  # the quick cases come first, since a new scan overwrites the candidates
        last, split = _end_of_refit(owners, first), Split(UNKNOWN, 0, 0, 0.0, False)
        if pure and last - first < size:
            split = usual
            nodes.links[owners[first], 0], nodes.links[owners[first], LEFT] = (
                LEAF,
                nodes.links[whole, LEFT],
            )
        elif usual.feature != LEAF and last == first + 1:
            split = split_without(table, rules, weights, rows, removed[first], scan)
            if split.feature != UNKNOWN:
                _write(table, weights, rows, split, nodes, owners[first])
        _note(work, first, split, usual)
        first = last
    first = 0
    while first < count:
        last = _end_of_refit(owners, first)
        if work.features[first] == UNKNOWN:
            kept = work.kept[: _keep_others(rows, removed[first:last], work)]
            split = best_split(table, rules, weights, kept, depth, path, scan, np.bool_(False))
            _write(table, weights, kept, split, nodes, owners[first])
            _note(work, first, split, usual)
        first = last

    # The children go above this task's rows, and their tasks take its slot.
    feature, cut, node, first = usual.feature, usual.lower, whole, 0
    if whole == _NO_NODE:
        feature = LEAF
    while True:
        if feature != LEAF:
            if end + 2 * (size + 2 * count) + 4 > len(work.stack) or slot + 2 > len(work.tasks):
                return -1
            for side in (LEFT, RIGHT):
                slot, end = _branch(
                    table.codes[feature],
                    feature,
                    cut,
                    side,
                    node,
                    rows,
                    removed,
                    owners,
                    nodes,
                    work,
                    slot,
                    end,
                    depth,
                    path,
                )
        while first < count and work.features[first] == _DONE:
            first = _end_of_refit(owners, first)
        if first == count:
            return slot
        feature, cut, node = work.features[first], work.cuts[first], _NO_NODE


@compiled_inline
def _note(work: Work, first: int, split: Split, usual: Split) -> None:
    """A split that moves only the threshold parts the rows as the usual one does."""
    same = split.feature == usual.feature and split.lower <= usual.lower < split.upper
    work.features[first], work.cuts[first] = split.feature, usual.lower if same else split.lower


@compiled_inline
def _keep_others(rows: Rows, removed: Rows, work: Work) -> int:
    count = 0
    for row in removed:
        work.is_removed[row] = True
    for row in rows:
        work.kept[count] = row
        count += not work.is_removed[row]
    for row in removed:
        work.is_removed[row] = False
    return count


@compiled_exact
def _branch(
    codes: Rows,
    feature: int,
    cut: int,
    side: int,
    whole: int,
    rows: Rows,
    removed: Rows,
    owners: Rows,
    nodes: Nodes,
    work: Work,
    slot: int,
    start: int,
    depth: int,
    path: np.uint64,
) -> tuple[int, int]:
    """The task for one side of a split, for the refits that make it."""
    stack, end, on_left, shared = work.stack, start, side == LEFT, _NO_NODE
    for row in rows:
        stack[np.uint32(end)] = row
        end += (codes[np.uint32(row)] <= cut) == on_left
    if whole != _NO_NODE:
        shared = nodes.links[whole, side] = _new_node(nodes)
    count, first, spare = 0, 0, end + len(removed)
    while first < len(removed):
        last = _end_of_refit(owners, first)
        if work.features[first] == feature and work.cuts[first] == cut:
            child = _NO_NODE
            for row in removed[first:last]:
                if (codes[row] <= cut) == on_left:
                    child = _new_node(nodes) if child == _NO_NODE else child
                    stack[end + count], stack[spare + count] = row, child
                    count += 1
            if child == _NO_NODE:
                child = shared = _new_node(nodes) if shared == _NO_NODE else shared
            nodes.links[owners[first], side] = child
            if side == RIGHT:
                work.features[first] = _DONE
        first = last
    for entry in range(count):
        stack[end + count + entry] = stack[spare + entry]
    slot = _push(work, slot, start, end - start, count, shared, depth + 1, hashed(path, side))
    return slot, end + 2 * count


@compiled_exact
def _write(
    table: RankedRows, weights: Array, rows: Rows, split: Split, nodes: Nodes, node: int
) -> bool:
    """True for a pure leaf."""
    links = nodes.links[node]
    links[0], links[GAPS_GO_LEFT], nodes.thresholds[node] = (
        split.feature,
        split.mostly_left,
        split.threshold,
    )
    if split.feature != LEAF:
        nodes.ends[node, 0], nodes.ends[node, 1] = split.lower, split.upper
        return False
    leaf, weight, pure = nodes.leaves[nodes.used[1]], 0.0, len(rows) > 0
    for k in range(len(leaf)):
        leaf[k] = 0.0
    for row in rows:
        leaf[table.labels[row]] += weights[row] * table.amounts[row]
        weight += weights[row]
        pure &= (table.labels[row] == table.labels[rows[0]]) & (
            table.amounts[row] == table.amounts[rows[0]]
        )
    if pure and table.sums > 1:
        links[LEFT] = table.labels[rows[0]]
        return True
    for k in range(len(leaf)):
        mean = table.amounts[rows[0]] if pure else (leaf[k] / weight if weight > 0.0 else 0.0)
        leaf[k] = np.rint(mean / nodes.grid) * nodes.grid
    links[LEFT] = nodes.used[1]
    nodes.used[1] += 1
    return pure
