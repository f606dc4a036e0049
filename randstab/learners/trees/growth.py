"""Grows a tree together with the trees that it would be without some rows.

A refit's tree shares every subtree that its removed rows do not reach. So a refit has nodes of
its own only along those rows' paths. At each node, the refits that part the rows alike go on
together, so a subtree that several of them need in place of the usual one is grown once.

Where the best split depends on the place of a column's fill, the node is a *switch*. It has a child
for each of the column's views, and each refit takes that of its own fill.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline
from randstab.learners.trees.splits import (
    COLUMN,
    END_OF_VIEWS,
    FILL_CODE,
    FIRST_VIEW,
    UNDECIDED,
    RankedRows,
    Rules,
    Scan,
    Split,
    best_split,
    hashed,
    is_contested,
)
from randstab.learners.trees.without_a_row import UNKNOWN, shortlist, split_without

LEAF, LEFT, RIGHT, GAPS_GO_LEFT = -1, 1, 2, 3
SWITCH, MOST_VIEWS = -3, 8
_NO_NODE = _DONE = -1


class Nodes(NamedTuple):
    links: Rows
    """For each node: its feature, LEFT and RIGHT child, and GAPS_GO_LEFT; or LEAF, and its row of
    `leaves`; or SWITCH, its first child, and its column.
    """
    thresholds: Array
    """NaN beside a fill, which differs between refits."""
    ends: Rows
    """The values on either side of each threshold, by their places in the table's. A refit's node
    has the refit's number there until it is grown.
    """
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
    refits: Rows
    """And which refit that is."""
    views: Rows
    """(refits + 1, columns): the view of each refit's fill. The last line has those that the
    switches above a task have decided.
    """
    decisions: Rows
    """Each has a view, and the decision before it. The first counts them."""


def work_for(rows: int, removed: int, views: Rows, room: int = 1) -> Work:
    size = room * 16 * (rows + 2 * removed)
    return Work(
        np.empty(size, np.int32),
        np.empty((room * 1024, 6), np.int64),
        np.empty(room * 1024, np.uint64),
        np.empty(rows + 1, np.int32),
        np.zeros(rows, bool),
        np.empty(removed, np.int32),
        np.empty(removed, np.int32),
        np.empty(removed, np.int32),
        np.vstack([views, np.full(views.shape[1], UNDECIDED)]).astype(np.int32),
        np.empty((room * 4096, 2), np.int32),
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
                    nodes.ends[roots[refit + 1], 0] = refit
                stack[place], stack[place + count] = row, roots[refit + 1]
                place += 1
    waiting = _push(work, 0, 0, rows, count, roots[0], 0, seed, 0)
    work.decisions[0, 0] = 1
    while waiting > 0:
        decision = work.tasks[waiting - 1, 5]
        _decide(table, work, decision, True)
        waiting = _visit(table, rules, weights, nodes, scan, work, waiting - 1)
        _decide(table, work, decision, False)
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
    decision: int,
) -> int:
    task, work.paths[slot] = work.tasks[slot], path
    task[0], task[1], task[2] = start, rows, removed
    task[3], task[4], task[5] = node, depth, decision
    return slot + 1


@compiled_inline
def _decide(table: RankedRows, work: Work, decision: int, holds: bool) -> None:
    while decision > 0:
        view = work.decisions[decision, 0]
        work.views[-1, table.about[view, COLUMN]] = view if holds else UNDECIDED
        decision = work.decisions[decision, 1]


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
    decision, views = task[5], work.views[-1]
    if nodes.used[0] + 4 * count + MOST_VIEWS > len(nodes.links):
        return -1
    if nodes.used[1] + count + 1 > len(nodes.leaves):
        return -1
    for entry in range(count):
        work.refits[entry] = nodes.ends[owners[entry], 0]

    usual, scanned, pure = Split(LEAF, 0, 0, 0.0, False), whole != _NO_NODE or count > 1, False
    if scanned:
        usual = best_split(table, rules, weights, rows, depth, path, views, scan, count > 0)
        if is_contested(table, usual, views):
            return _switch(table, usual.feature, nodes, work, slot)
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
            split = split_without(table, rules, weights, rows, removed[first], views, scan)
            if split.feature != UNKNOWN:
                _write(table, weights, rows, split, nodes, owners[first])
        _note(work, first, split, usual)
        first = last
    first = 0
    while first < count:
        last = _end_of_refit(owners, first)
        if work.features[first] == UNKNOWN:
            kept = work.kept[: _keep_others(rows, removed[first:last], work)]
            own = work.views[work.refits[first]]
            split = best_split(table, rules, weights, kept, depth, path, own, scan, np.bool_(False))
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
                    decision,
                )
        while first < count and work.features[first] == _DONE:
            first = _end_of_refit(owners, first)
        if first == count:
            return slot
        feature, cut, node = work.features[first], work.cuts[first], _NO_NODE


@compiled_inline
def _switch(table: RankedRows, feature: int, nodes: Nodes, work: Work, slot: int) -> int:
    """The same task once for each view of the feature's column, with the refits that take it."""
    task, path, stack, about = work.tasks[slot], work.paths[slot], work.stack, table.about[feature]
    start, size, count = task[0], task[1], task[2]
    whole, depth, before = task[3], task[4], task[5]
    end, views = start + size + 2 * count, about[END_OF_VIEWS] - about[FIRST_VIEW]
    if end + views * size + 2 * count > len(stack) or slot + views > len(work.tasks):
        return -1
    if work.decisions[0, 0] + views > len(work.decisions):
        return -1
    if whole != _NO_NODE:
        links = nodes.links[whole]
        links[0], links[LEFT], links[RIGHT] = SWITCH, nodes.used[0], about[COLUMN]
    for view in range(about[FIRST_VIEW], about[END_OF_VIEWS]):
        first, taken = end, 0
        for place in range(start, start + size):
            stack[end] = stack[place]
            end += 1
        for part in range(2):  # the removed rows, then their refits' nodes
            taken = 0
            for entry in range(count):
                if work.views[work.refits[entry], about[COLUMN]] == view:
                    stack[end + taken] = stack[start + size + part * count + entry]
                    taken += 1
            end += taken
        if whole != _NO_NODE or taken > 0:
            decision = work.decisions[0, 0]
            work.decisions[decision, 0], work.decisions[decision, 1] = view, before
            work.decisions[0, 0] += 1
            node = _NO_NODE if whole == _NO_NODE else _new_node(nodes)
            slot = _push(work, slot, first, size, taken, node, depth, path, decision)
    return slot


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
    decision: int,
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
                    nodes.ends[child, 0] = work.refits[first]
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
    path = hashed(path, side)
    slot = _push(work, slot, start, end - start, count, shared, depth + 1, path, decision)
    return slot, end + 2 * count


@compiled_exact
def _write(
    table: RankedRows, weights: Array, rows: Rows, split: Split, nodes: Nodes, node: int
) -> bool:
    """True for a pure leaf."""
    links = nodes.links[node]
    if split.feature != LEAF:
        about, start = table.about[split.feature], table.starts[split.feature]
        links[0], links[GAPS_GO_LEFT] = about[COLUMN], split.gaps_go_left
        beside_a_fill = (about[FILL_CODE] == split.lower) | (about[FILL_CODE] == split.upper)
        nodes.thresholds[node] = np.nan if beside_a_fill else split.threshold
        nodes.ends[node, 0], nodes.ends[node, 1] = start + split.lower, start + split.upper
        return False
    links[0] = LEAF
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
