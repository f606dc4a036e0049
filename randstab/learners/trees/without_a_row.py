"""A node's best split without one of its rows, from the candidates of the scan with it."""

from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline
from randstab.learners.trees.splits import (
    CODE,
    COLUMN,
    FEATURE,
    LEAST_VARIANCE,
    NEXT_CODE,
    PURITY_LEFT,
    PURITY_RIGHT,
    ROWS_LEFT,
    SCORE,
    SUMS_LEFT,
    THRESHOLD,
    TIE,
    WEIGHT_LEFT,
    RankedRows,
    Rules,
    Scan,
    Split,
    gaps_go_left,
    in_zone,
    is_contested,
    midpoint,
    purity_of,
    score_of,
)

UNKNOWN = -2
"""The feature of a split that only a new scan can find."""


@compiled_inline
def _most_relief(table: RankedRows, rules: Rules, scan: Scan, row: int, weight: float) -> float:
    """No split's impurity falls by more than this when the row goes."""
    if rules.entropy:
        return weight * (1.0 + np.log(scan.node[0] / weight))
    if table.sums > 1:
        return 2.0 * weight
    return weight * max(table.amounts[row] - scan.node[3], scan.node[4] - table.amounts[row]) ** 2


@compiled_exact
def shortlist(table: RankedRows, rules: Rules, weights: Array, removed: Rows, scan: Scan) -> None:
    """Drops the candidates that cannot win without any one of the `removed` rows."""
    reach, best, kept = 0.0, scan.counts[1], 0
    for row in removed:
        reach = max(reach, _most_relief(table, rules, scan, row, weights[row]))
    bar = scan.figures[best, SCORE] - 1.001 * reach - 4 * TIE * scan.node[2]
    for c in range(scan.counts[0]):
        if scan.figures[c, SCORE] >= bar:
            if c == best:
                scan.counts[1] = kept
            if kept < c:
                for column in range(4):
                    scan.places[kept, column] = scan.places[c, column]
                for column in range(scan.figures.shape[1]):
                    scan.figures[kept, column] = scan.figures[c, column]
            kept += 1
    scan.counts[0] = kept


@compiled_exact
def split_without(
    table: RankedRows, rules: Rules, weights: Array, rows: Rows, row: int, views: Rows, scan: Scan
) -> Split:
    unknown, weight, label = Split(UNKNOWN, 0, 0, 0.0, False), weights[row], table.labels[row]
    if len(rows) <= rules.min_split or table.bridges[row]:
        return unknown
    if table.sums == 1:
        amount = weight * (table.amounts[row] - scan.node[1])
        own = amount * amount / weight
        spread = scan.node[2] - own * scan.node[0] / (scan.node[0] - weight)
    else:
        amount, own = weight, 0.0 if rules.entropy else weight
        spread, largest = scan.node[0] - weight, 0.0
        for k in range(table.sums):
            largest = max(largest, scan.totals[k] - (weight if k == label else 0.0))
        if largest > spread * (1 - 1e-9):
            return unknown
    if spread < max(1e-2 * scan.node[2], 2 * LEAST_VARIANCE * scan.node[0]):
        return unknown  # the rest may be pure, or their scores lost in rounding
    for ends in scan.ends[: scan.counts[2]]:
        if table.codes[ends[0], row] == ends[1] or table.codes[ends[0], row] == ends[2]:
            return unknown  # a random threshold moves with the range

    tolerance, chosen, top = TIE * spread, -1, -np.inf
    to_beat = _score_without(table, rules, scan, scan.counts[1], len(rows), row, weight, amount)
    if to_beat == -np.inf:
        return unknown
    bar = (
        to_beat
        + own
        - 1.001 * _most_relief(table, rules, scan, row, weight)
        - 4 * TIE * scan.node[2]
    )
    for c in range(scan.counts[0]):
        if scan.figures[c, SCORE] >= bar:
            score = _score_without(table, rules, scan, c, len(rows), row, weight, amount)
            if score > top + tolerance or (
                score > top - tolerance and _may_be_first(table, scan, c, chosen)
            ):
                top, chosen = score, c

    place: Any = scan.places[chosen]
    feature, lower, upper = place[FEATURE] + 0, place[CODE] + 0, place[NEXT_CODE] + 0  # as int64
    codes = table.codes[feature]
    rows_left = place[ROWS_LEFT] - (codes[row] <= lower)
    if codes[row] == lower or codes[row] == upper:
        cut, lower, upper = lower, -1, len(table.values)
        for other in rows:
            if other != row:
                lower = max(lower, codes[other] if codes[other] <= cut else -1)
                upper = min(upper, codes[other] if codes[other] > cut else upper)
    threshold = (
        scan.figures[chosen, THRESHOLD]
        if rules.random_thresholds
        else midpoint(table, feature, lower, upper)
    )
    side = gaps_go_left(table, feature, rows, row, 2 * rows_left > len(rows) - 1)
    split = Split(feature, lower, upper, threshold, side)
    return unknown if is_contested(table, split, views) else split


@compiled_inline
def _may_be_first(table: RankedRows, scan: Scan, c: int, leader: int) -> bool:
    """Whether a candidate is in the zone, in a later view of the leader's column."""
    feature, other = scan.places[c, FEATURE], scan.places[leader, FEATURE]
    if feature == other or table.about[feature, COLUMN] != table.about[other, COLUMN]:
        return False
    return in_zone(table, feature, scan.places[c, CODE], scan.places[c, NEXT_CODE])


@compiled_inline
def _score_without(
    table: RankedRows,
    rules: Rules,
    scan: Scan,
    c: int,
    rows: int,
    row: int,
    weight: float,
    amount: float,
) -> float:
    place, figures, label = scan.places[c], scan.figures[c], np.uint32(table.labels[row])
    on_left = table.codes[np.uint32(place[FEATURE]), np.uint32(row)] <= place[CODE]
    if (place[ROWS_LEFT] if on_left else rows - place[ROWS_LEFT]) <= rules.min_leaf:
        return -np.inf
    held = (
        figures[SUMS_LEFT + label] if on_left else scan.totals[label] - figures[SUMS_LEFT + label]
    )
    change = purity_of(held - amount, rules.entropy) - purity_of(held, rules.entropy)
    weight_left = figures[WEIGHT_LEFT] - (weight if on_left else 0.0)
    return score_of(
        figures[PURITY_LEFT] + (change if on_left else 0.0),
        weight_left,
        figures[PURITY_RIGHT] + (0.0 if on_left else change),
        scan.node[0] - weight - weight_left,
        rules.entropy,
    )
