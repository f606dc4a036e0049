"""Predicting with trees that share their nodes."""

from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inline, compiled_strict
from randstab.learners.trees.growth import GAPS_GO_LEFT, LEAF, LEFT, RIGHT, Nodes


@compiled_inline
def _goes_left(nodes: Nodes, node: Any, value: float) -> bool:
    return (value <= nodes.thresholds[node]) | (
        (value != value) & (nodes.links[node, GAPS_GO_LEFT] == 1)
    )


@compiled_inline
def leaf_of(nodes: Nodes, root: int, x: Array) -> int:
    node = np.uint32(root)
    while nodes.links[node, 0] != LEAF:
        side = RIGHT - np.int64(_goes_left(nodes, node, x[np.uint32(nodes.links[node, 0])]))
        node = np.uint32(nodes.links[node, np.uint32(side)])
    return nodes.links[node, LEFT]


@compiled
def sum_paired(nodes: Nodes, roots: Rows, X: Array, root_of_row: Rows) -> Array:
    """(rows, sums): over the trees, each row from its own column of `roots`."""
    sums = np.zeros((len(X), nodes.leaves.shape[1]))
    for tree in roots:
        for row in range(len(X)):
            leaf = nodes.leaves[leaf_of(nodes, tree[root_of_row[row]], X[row])]
            for k in range(len(leaf)):
                sums[row, k] += leaf[k]
    return sums


@compiled_inline
def _rounded(value: float, mean: float, spread: float) -> float:
    return np.float64(np.float32((value - mean) / spread))


@compiled_strict
def sum_scaled(
    nodes: Nodes, roots: Rows, X: Array, rows: Rows, refits: Rows, sides: Array, scalers: Array
) -> Array:
    """(pairs of a row and a refit, sums), as if each refit's scaler came first. Its rounding picks
    the side of a value on a threshold. `sides` has the two values that each node parts, and
    `scalers` each refit's means and spreads.
    """
    sums = np.zeros((len(rows), nodes.leaves.shape[1]))
    for tree in roots:
        for pair in range(len(rows)):
            row, refit = rows[pair], refits[pair]
            node = tree[refit + 1]
            while nodes.links[node, 0] != LEAF:
                feature = nodes.links[node, 0]
                value, mean = X[row, feature], scalers[refit, 0, feature]
                low, high, left = sides[node, 0], sides[node, 1], _goes_left(nodes, node, value)
                if abs(value - nodes.thresholds[node]) < 1e-6 * (abs(value - mean) + high - low):
                    spread = scalers[refit, 1, feature]
                    middle = _rounded(low, mean, spread) / 2 + _rounded(high, mean, spread) / 2
                    left = _rounded(value, mean, spread) <= middle
                node = nodes.links[node, LEFT if left else RIGHT]
            for k in range(sums.shape[1]):
                sums[pair, k] += nodes.leaves[nodes.links[node, LEFT], k]
    return sums


@compiled
def sum_all(nodes: Nodes, roots: Rows, X: Array, has_gaps: bool) -> Array:
    """(refits, rows, sums). A refit routes only the rows that reach a node where it differs."""
    width, span = nodes.leaves.shape[1], nodes.used[0] - roots[-1, 0]
    for tree in range(1, len(roots)):
        span = max(span, roots[tree, 0] - roots[tree - 1, 0])
    sums, usual = np.zeros((roots.shape[1] - 1, len(X), width)), np.zeros((len(X), width))
    order, leaves = np.arange(len(X)), np.empty(len(X), np.int64)
    ranges, pairs = np.empty((span, 2), np.int64), np.empty((span + 1, 2), np.int64)
    for tree in roots:
        _sort_into_nodes(nodes, tree[0], X, order, ranges, pairs[:, 0], leaves)
        for row in range(len(X)):
            for k in range(width):
                usual[row, k] += nodes.leaves[leaves[row], k]
        for refit in range(len(sums)):
            if tree[refit + 1] != tree[0]:
                _add_changes(
                    nodes,
                    tree[0],
                    tree[refit + 1],
                    X,
                    has_gaps,
                    order,
                    ranges,
                    pairs,
                    leaves,
                    sums[refit],
                )
    for refit in range(len(sums)):
        flat, start = sums[refit].reshape(-1), usual.reshape(-1)
        for entry in range(len(flat)):
            flat[entry] += start[entry]
    return sums


@compiled_inline
def _sort_into_nodes(
    nodes: Nodes, root: int, X: Array, order: Rows, ranges: Rows, stack: Rows, leaves: Rows
) -> None:
    """Then the rows that reach a node are order[start:stop], by ranges[node - root]."""
    stack[0], ranges[0, 0], ranges[0, 1], waiting = root, 0, len(X), 1
    while waiting > 0:
        waiting -= 1
        node = stack[waiting]
        links, start, stop = nodes.links[node], ranges[node - root, 0], ranges[node - root, 1]
        if links[0] == LEAF:
            for row in order[start:stop]:
                leaves[row] = links[LEFT]
            continue
        middle = start
        for place in range(start, stop):
            row = order[place]
            order[place], order[middle] = order[middle], row
            middle += _goes_left(nodes, node, X[row, links[0]])
        for child, low, high in ((links[LEFT], start, middle), (links[RIGHT], middle, stop)):
            ranges[child - root, 0], ranges[child - root, 1], stack[waiting] = low, high, child
            waiting += low < high


@compiled_inline
def _add_changes(
    nodes: Nodes,
    root: int,
    own_root: int,
    X: Array,
    has_gaps: bool,
    order: Rows,
    ranges: Rows,
    pairs: Rows,
    leaves: Rows,
    sums: Array,
) -> None:
    links, waiting = nodes.links, 1
    pairs[0, 0], pairs[0, 1] = root, own_root
    while waiting > 0:
        waiting -= 1
        usual, own = pairs[waiting, 0], pairs[waiting, 1]
        start, stop = ranges[usual - root, 0], ranges[usual - root, 1]
        same = links[usual, 0] == links[own, 0]
        if start == stop or (
            same and links[own, 0] == LEAF and links[usual, LEFT] == links[own, LEFT]
        ):
            continue
        same &= links[own, 0] != LEAF and nodes.thresholds[usual] == nodes.thresholds[own]
        if same and (not has_gaps or links[usual, GAPS_GO_LEFT] == links[own, GAPS_GO_LEFT]):
            for side in (LEFT, RIGHT):
                pairs[waiting, 0], pairs[waiting, 1] = links[usual, side], links[own, side]
                waiting += links[usual, side] != links[own, side]
            continue
        for row in order[start:stop]:
            leaf = leaf_of(nodes, own, X[row])
            for k in range(sums.shape[1]):
                sums[row, k] += nodes.leaves[leaf, k] - nodes.leaves[leaves[row], k]
