"""Predicting with trees that share their nodes."""

from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline, compiled_strict
from randstab.learners.trees.growth import GAPS_GO_LEFT, LEAF, LEFT, RIGHT, SWITCH, Nodes

FILL, SHIFT, SCALE, CHILD = range(4)
NEAR, LEAST_FILL, MOST_FILL = range(3)


class Steps(NamedTuple):
    """What comes before each refit's trees, which were grown on the columns without it."""

    maps: Array
    """(refits, columns, 4): FILL, SHIFT, SCALE, and the CHILD that it takes at a switch."""
    limits: Array
    """(columns, 3): how NEAR a threshold a value must be for a scaler's rounding to pick its side;
    and the LEAST_FILL and the MOST_FILL.
    """
    values: Array
    """The table's, with NaN for a fill."""

    @classmethod
    def none(cls, columns: int) -> "Steps":
        limits = np.tile([-1.0, np.nan, np.nan], (columns, 1))
        return cls(np.empty((0, columns, 4)), limits, np.empty(0))


@compiled_inline
def _goes_left(nodes: Nodes, steps: Steps, node: Any, x: Array, refit: int) -> bool:
    column = np.uint32(nodes.links[node, 0])
    value, threshold = x[column], nodes.thresholds[node]
    if abs(value - threshold) > steps.limits[column, NEAR]:
        return value <= threshold
    if len(steps.maps) == 0:
        return nodes.links[node, GAPS_GO_LEFT] == 1
    low, high = steps.values[nodes.ends[node, 0]], steps.values[nodes.ends[node, 1]]
    by_default = nodes.links[node, GAPS_GO_LEFT] == 1
    near = steps.limits[column, NEAR]
    return _behind_steps(value, threshold, low, high, by_default, near, steps.maps[refit, column])


@compiled_exact
def _behind_steps(
    value: float,
    threshold: float,
    low: float,
    high: float,
    gaps_left: bool,
    near: float,
    own: Array,
) -> bool:
    """As a tree would decide that saw float32 of the refit's own columns."""
    value = value if value == value else own[FILL]
    if value != value:
        return gaps_left
    if abs(value - threshold) > near:
        return value <= threshold
    low, high = low if low == low else own[FILL], high if high == high else own[FILL]
    return _rounded(value, own) <= _rounded(low, own) / 2 + _rounded(high, own) / 2


@compiled_inline
def _rounded(value: float, own: Array) -> float:
    return np.float64(np.float32((value - own[SHIFT]) / own[SCALE]))


@compiled_inline
def _child(nodes: Nodes, steps: Steps, node: Any, x: Array, refit: int) -> Any:
    links = nodes.links
    if links[node, 0] == SWITCH:
        return np.uint32(links[node, LEFT] + np.int64(steps.maps[refit, links[node, RIGHT], CHILD]))
    side = RIGHT - np.int64(_goes_left(nodes, steps, node, x, refit))
    return np.uint32(links[node, np.uint32(side)])


@compiled_inline
def leaf_of(nodes: Nodes, steps: Steps, root: int, x: Array, refit: int) -> int:
    node = np.uint32(root)
    while nodes.links[node, 0] != LEAF:
        node = _child(nodes, steps, node, x, refit)
    return nodes.links[node, LEFT]


@compiled_strict
def sum_paired(nodes: Nodes, steps: Steps, roots: Rows, X: Array, refit_of_row: Rows) -> Array:
    """(rows, sums): over the trees, each row by its own refit. `roots` is (trees, 1 + refits)."""
    sums = np.zeros((len(X), nodes.leaves.shape[1]))
    at, going = np.empty(len(X), np.uint32), np.empty(len(X) + 1, np.uint32)
    for tree in roots:
        count = 0
        for row in range(len(X)):
            at[row], going[count] = tree[refit_of_row[row] + 1], row
            count += nodes.links[at[row], 0] != LEAF
        while count > 0:  # a level at a time, so that no row waits on a guess of where another ends
            left, count = count, 0
            for row in going[:left]:
                at[row], going[count] = (
                    _child(nodes, steps, at[row], X[row], refit_of_row[row]),
                    row,
                )
                count += nodes.links[at[row], 0] != LEAF
        for row in range(len(X)):
            for k in range(sums.shape[1]):
                sums[row, k] += nodes.leaves[nodes.links[at[row], LEFT], k]
    return sums


def sum_all(nodes: Nodes, steps: Steps, roots: Rows, X: Array) -> Array:
    """(refits, rows, sums). A refit routes only the rows that reach a node where it differs, and
    those whose way depends on its steps.
    """
    width, span = nodes.leaves.shape[1], np.diff(roots[:, 0], append=nodes.used[0]).max(initial=0)
    sums, usual = np.zeros((roots.shape[1] - 1, len(X), width)), np.zeros((len(X), width))
    room = _Room(*np.empty((2, len(X)), np.int64), *np.empty((2, span + 1, 2), np.int64))
    _sum_all(nodes, steps, roots, X, bool(np.isnan(X).any()), room, usual, sums)
    sums += usual
    return sums


class _Room(NamedTuple):
    order: Rows
    leaves: Rows
    """Of each row, in the full tree."""
    ranges: Rows
    """The rows that reach a node are order[start:stop], by ranges[node - root]."""
    pairs: Rows


@compiled_strict
def _sum_all(
    nodes: Nodes,
    steps: Steps,
    roots: Rows,
    X: Array,
    has_gaps: bool,
    room: _Room,
    usual: Array,
    sums: Array,
) -> None:
    for tree in roots:
        sure, doubtful = 0, len(X)
        for row in range(len(X)):
            if len(steps.maps) == 0 or _has_one_way(nodes, steps, tree[0], X[row]):
                room.order[sure] = row
                sure += 1
            else:
                doubtful -= 1
                room.order[doubtful] = row
        _sort_into_nodes(nodes, steps, tree[0], X, sure, room)
        for row in room.order[:sure]:
            for k in range(usual.shape[1]):
                usual[row, k] += nodes.leaves[room.leaves[row], k]
        for refit in range(len(sums)):
            if tree[refit + 1] != tree[0]:
                _add_changes(nodes, steps, tree, refit, X, has_gaps, room, sums[refit])
            for row in room.order[sure:]:
                leaf = leaf_of(nodes, steps, tree[refit + 1], X[row], refit)
                for k in range(usual.shape[1]):
                    sums[refit, row, k] += nodes.leaves[leaf, k]


@compiled_inline
def _has_one_way(nodes: Nodes, steps: Steps, root: int, x: Array) -> bool:
    """Whether a row reaches the same leaf of this tree behind every refit's steps."""
    node = np.uint32(root)
    while nodes.links[node, 0] >= 0:
        column = np.uint32(nodes.links[node, 0])
        least, most = steps.limits[column, LEAST_FILL], steps.limits[column, MOST_FILL]
        lowest = highest = nodes.thresholds[node]
        if lowest != lowest:
            low, high = steps.values[nodes.ends[node, 0]], steps.values[nodes.ends[node, 1]]
            other = low if low == low else high
            lowest, highest = (other + least) / 2, (other + most) / 2
        if x[column] == x[column]:
            least = most = x[column]
        near = max(steps.limits[column, NEAR], 0.0)
        if most + near >= lowest and least - near <= highest:
            return False
        left = most < lowest if most == most else nodes.links[node, GAPS_GO_LEFT] == 1
        node = np.uint32(nodes.links[node, LEFT if left else RIGHT])
    return nodes.links[node, 0] == LEAF


@compiled_inline
def _sort_into_nodes(
    nodes: Nodes, steps: Steps, root: int, X: Array, rows: int, room: _Room
) -> None:
    order, ranges, stack = room.order, room.ranges, room.pairs[:, 0]
    stack[0], ranges[0, 0], ranges[0, 1], waiting = root, 0, rows, np.int64(rows > 0)
    while waiting > 0:
        waiting -= 1
        node = stack[waiting]
        links, start, stop = nodes.links[node], ranges[node - root, 0], ranges[node - root, 1]
        if links[0] == LEAF:
            for row in order[start:stop]:
                room.leaves[row] = links[LEFT]
            continue
        middle = start
        for place in range(start, stop):
            row = order[place]
            order[place], order[middle] = order[middle], row
            middle += _goes_left(nodes, steps, node, X[row], 0)
        for child, low, high in ((links[LEFT], start, middle), (links[RIGHT], middle, stop)):
            ranges[child - root, 0], ranges[child - root, 1], stack[waiting] = low, high, child
            waiting += low < high


@compiled_inline
def _add_changes(
    nodes: Nodes,
    steps: Steps,
    roots: Rows,
    refit: int,
    X: Array,
    has_gaps: bool,
    room: _Room,
    sums: Array,
) -> None:
    links, pairs, root, waiting = nodes.links, room.pairs, roots[0], 1
    pairs[0, 0], pairs[0, 1] = root, roots[refit + 1]
    while waiting > 0:
        waiting -= 1
        usual, own = pairs[waiting, 0], pairs[waiting, 1]
        start, stop = room.ranges[usual - root, 0], room.ranges[usual - root, 1]
        same = links[usual, 0] == links[own, 0]
        if start == stop or (
            same and links[own, 0] == LEAF and links[usual, LEFT] == links[own, LEFT]
        ):
            continue
        same &= links[own, 0] != LEAF and (
            nodes.thresholds[usual] == nodes.thresholds[own]
            or (
                nodes.thresholds[own] != nodes.thresholds[own]
                and nodes.ends[usual, 0] == nodes.ends[own, 0]
                and nodes.ends[usual, 1] == nodes.ends[own, 1]
            )
        )
        if same and (not has_gaps or links[usual, GAPS_GO_LEFT] == links[own, GAPS_GO_LEFT]):
            for side in (LEFT, RIGHT):
                pairs[waiting, 0], pairs[waiting, 1] = links[usual, side], links[own, side]
                waiting += links[usual, side] != links[own, side]
            continue
        for row in room.order[start:stop]:
            leaf = leaf_of(nodes, steps, own, X[row], refit)
            for k in range(sums.shape[1]):
                sums[row, k] += nodes.leaves[leaf, k] - nodes.leaves[room.leaves[row], k]
