"""The best split of a node, by scikit-learn's rules.

A split's score is its gain up to a constant: each side adds sum_k sums[k]^2 / weight for Gini and
for the squared error, and minus its entropy otherwise. Scores within rounding of each other tie,
and the first wins, so the choice does not depend on how a score was summed.

A node's features are drawn from a hash of its path. No other node's draws can shift them.

A column with gaps has several *views*, each an order of its rows. Gaps that stay gaps go last in
one view and first in another, and the better split wins. Gaps that are filled have a view for each
place that a refit's fill takes among the values. The values in that range are the column's *zone*,
and only a split in the zone differs between those views.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_exact, compiled_inline

TIE = 1e-12
LEAST_VARIANCE = float(np.finfo(np.float64).eps)
"""To scikit-learn, a node whose targets vary no more than this is pure."""
FEATURE, CODE, NEXT_CODE, ROWS_LEFT = range(4)
SCORE, THRESHOLD, WEIGHT_LEFT, PURITY_LEFT, PURITY_RIGHT, SUMS_LEFT = range(6)
COLUMN, FIRST_VIEW, END_OF_VIEWS, ZONE_LOW, ZONE_HIGH, FILL_CODE, SLOT = range(7)
IS_GAP, IN_ZONE = 1, 2
UNDECIDED = -1


class RankedRows(NamedTuple):
    """The training rows, with each value replaced by its rank in its column.

    Row i adds weight * amounts[i] to the sum numbered labels[i]. Values, and two classes as -1 and
    +1, need one sum; more classes have one each.
    """

    codes: Rows
    """(features, rows): the rank of each value among its feature's distinct values. The features
    are the columns, and then their views.
    """
    values: Array
    """Those distinct values, feature after feature."""
    starts: Rows
    ceilings: Array
    """For each of `values`, the greatest that ties with it. No split parts two that tie."""
    bridges: Array
    """Whether a row ties with values on both sides, which may come apart without it."""
    about: Rows
    """For each feature: its COLUMN, that column's views and SLOT, and the codes of the zone's ends
    and of the fill, or -1.
    """
    kinds: Array
    """(columns, rows): IS_GAP, IN_ZONE or 0."""
    slots: Rows
    """The columns in the order that r draws from, with -1 for one that has left."""
    labels: Rows
    amounts: Array
    sums: int


class Rules(NamedTuple):
    max_depth: int
    min_split: int
    min_leaf: int
    max_features: int
    entropy: bool
    random_thresholds: bool


class Split(NamedTuple):
    """`feature` is -1 in a leaf. The codes `lower` and `upper` are either side of the threshold."""

    feature: int
    lower: int
    upper: int
    threshold: float
    gaps_go_left: bool


class Scan(NamedTuple):
    """Room to scan one node, and what the last scan found."""

    features: Rows
    swaps: Rows
    bins: Array
    """For each code: rows, weight and sums. All 0 between features, as `occupied` is."""
    occupied: Array
    present: Rows
    weights: Array
    amounts: Array
    totals: Array
    left: Array
    node: Array
    """Its weight, mean, spread, and least and greatest amount."""
    places: Rows
    """For each candidate split: FEATURE, CODE, NEXT_CODE and ROWS_LEFT."""
    figures: Array
    """And SCORE, THRESHOLD and so on."""
    ends: Rows
    """For each feature tried: it, and its least and greatest code if one row alone has them."""
    counts: Rows
    """Of the candidates; the best one's number; and of the features tried."""


def most_views(table: RankedRows) -> int:
    return int((table.about[:, END_OF_VIEWS] - table.about[:, FIRST_VIEW]).max(initial=1))


def scan_for(table: RankedRows, rules: Rules) -> Scan:
    (features, rows), sums = table.codes.shape, table.sums
    codes, views = int(np.diff(table.starts).max()), most_views(table)
    candidates = min(rules.max_features * views * codes, len(table.values))
    return Scan(
        table.slots.copy(),
        np.empty(len(table.slots), np.int64),
        np.zeros((codes, 2 + sums)),
        np.zeros(codes // 64 + 1, np.uint64),
        np.empty(codes + 1, np.int64),
        np.empty(rows),
        np.empty(rows),
        np.empty(sums),
        np.empty(sums),
        np.empty(5),
        np.empty((candidates, 4), np.int32),
        np.empty((candidates, SUMS_LEFT + sums)),
        np.empty((features, 3), np.int64),
        np.zeros(3, np.int64),
    )


@compiled_inline
def hashed(value: np.uint64, salt: int) -> np.uint64:
    """SplitMix64's output function."""
    z = value + np.uint64(salt) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled_inline
def purity_of(total: float, entropy: bool) -> float:
    if entropy:
        return total * np.log(total) if total > 1e-9 else 0.0
    return total * total


@compiled_inline
def score_of(
    left: float, weight_left: float, right: float, weight_right: float, entropy: bool
) -> float:
    """From each side's purity: the sum of `purity_of` its sums."""
    if entropy:
        return left + right - purity_of(weight_left, True) - purity_of(weight_right, True)
    return (left * weight_right + right * weight_left) / (weight_left * weight_right)


@compiled_inline
def are_apart(table: RankedRows, feature: int, lower: int, upper: int) -> bool:
    start = table.starts[feature]
    return table.values[start + upper] > table.ceilings[start + lower]


@compiled_inline
def midpoint(table: RankedRows, feature: int, lower: int, upper: int) -> float:
    low, high = (
        table.values[table.starts[feature] + lower],
        table.values[table.starts[feature] + upper],
    )
    middle = low / 2 + high / 2
    return middle if middle < high or high == np.inf else low


@compiled_inline
def in_zone(table: RankedRows, feature: int, lower: int, upper: int) -> bool:
    return (table.about[feature, ZONE_LOW] <= upper) & (lower <= table.about[feature, ZONE_HIGH])


@compiled_inline
def is_contested(table: RankedRows, split: Split, views: Rows) -> bool:
    """Whether it holds only for some of the places that the column's fill may take."""
    if split.feature < len(views):
        return False
    undecided = views[table.about[split.feature, COLUMN]] == UNDECIDED
    return undecided and in_zone(table, split.feature, split.lower, split.upper)


@compiled_inline
def gaps_go_left(table: RankedRows, feature: int, rows: Rows, without: int, usual: bool) -> bool:
    """Where the node has gaps, as the view puts them. Else to the larger side, which is `usual`."""
    if feature < len(table.kinds) or table.about[feature, ZONE_HIGH] >= 0:
        return usual
    for row in rows:
        if row != without and table.kinds[table.about[feature, COLUMN], row] == IS_GAP:
            return feature > table.about[feature, FIRST_VIEW]
    return usual


@compiled_inline
def _views_to_scan(
    table: RankedRows, rules: Rules, column: int, rows: Rows, views: Rows, draw: np.uint64
) -> tuple[Any, Any]:
    first, end = (
        np.int64(table.about[column, FIRST_VIEW]),
        np.int64(table.about[column, END_OF_VIEWS]),
    )
    if first == end:
        return column, column + 1
    held = 0
    for row in rows:
        held |= table.kinds[column, np.uint32(row)]
    is_filled = table.about[first, ZONE_HIGH] >= 0
    if held != IS_GAP + IN_ZONE * is_filled:
        return column, column + 1
    if rules.random_thresholds:
        first += np.int64(hashed(draw, 1) & np.uint64(1))
    elif is_filled and views[column] != UNDECIDED:
        first = np.int64(views[column])
    else:
        return first, end
    return first, first + 1


@compiled_exact
def best_split(
    table: RankedRows,
    rules: Rules,
    weights: Array,
    rows: Rows,
    depth: int,
    path: np.uint64,
    views: Rows,
    scan: Scan,
    record: bool | np.bool_,
) -> Split:
    """`views` has the one to take for each column's fill, or UNDECIDED to try them all.

    With `record`, it leaves every candidate in `scan`.
    """
    best = Split(-1, 0, 0, 0.0, False)
    scan.counts[0], scan.counts[2] = 0, 0
    if depth >= rules.max_depth or len(rows) < max(rules.min_split, 2 * rules.min_leaf):
        return best
    if not _gather(table, weights, rows, scan):
        return best
    order, drawn, tried, varied, top, undecided = scan.features, 0, 0, False, -np.inf, -1
    while drawn < len(order) and (tried < rules.max_features or not varied):
        draw = hashed(path, drawn + 3)
        other = drawn + np.int64(
            ((draw >> np.uint64(32)) * np.uint64(len(order) - drawn)) >> np.uint64(32)
        )
        column = order[other]
        order[other], order[drawn], scan.swaps[drawn] = order[drawn], column, other
        drawn += 1
        if column < 0:
            continue
        tried += 1
        share = np.float64(draw & np.uint64(0xFFFFFFFF)) / 2.0**32
        first, end = _views_to_scan(table, rules, column, rows, views, draw)
        for feature in range(first, end):
            found = _fill_bins(table, feature, rows, scan)
            is_varied = are_apart(table, feature, scan.present[0], scan.present[found - 1])
            varied |= is_varied
            if not is_varied and end > first + 1 and table.about[feature, ZONE_HIGH] >= 0:
                undecided = feature
            leads = first <= best.feature < feature
            best, top = _walk_bins(
                table, rules, feature, found, share, len(rows), scan, record, best, top, leads
            )
    for step in range(drawn - 1, -1, -1):
        order[step], order[scan.swaps[step]] = order[scan.swaps[step]], order[step]
    if best.feature < 0 and undecided >= 0:  # in a view that is constant, the search would go on
        return Split(undecided, 0, len(table.values), 0.0, False)
    if best.feature < 0:
        return best
    side = gaps_go_left(table, best.feature, rows, -1, best.gaps_go_left)
    return Split(best.feature, best.lower, best.upper, best.threshold, side)


@compiled_inline
def _gather(table: RankedRows, weights: Array, rows: Rows, scan: Scan) -> bool:
    """Totals the node. False if it is pure."""
    weight, total, least, greatest = 0.0, 0.0, np.inf, -np.inf
    for n in range(len(rows)):
        row = np.uint32(rows[n])
        amount = table.amounts[row] if table.sums == 1 else np.float64(table.labels[row])
        scan.weights[n], scan.amounts[n] = weights[row], amount
        weight, total = weight + weights[row], total + weights[row] * amount
        least, greatest = min(least, amount), max(greatest, amount)
    if least == greatest:
        return False
    mean, spread = total / weight, weight
    if table.sums == 1:  # about the mean, so that a large offset costs no precision
        spread, total = 0.0, 0.0
        for n in range(len(rows)):
            deviation = scan.amounts[n] - mean
            scan.amounts[n] = scan.weights[n] * deviation
            spread, total = spread + scan.amounts[n] * deviation, total + scan.amounts[n]
        scan.totals[0] = total
        if spread <= LEAST_VARIANCE * weight:
            return False
    else:
        for k in range(table.sums):
            scan.totals[k] = 0.0
        for n in range(len(rows)):
            scan.totals[table.labels[rows[n]]] += scan.weights[n]
    node = scan.node
    node[0], node[1], node[2], node[3], node[4] = weight, mean, spread, least, greatest
    return True


@compiled_inline
def _fill_bins(table: RankedRows, feature: int, rows: Rows, scan: Scan) -> int:
    """Lists the codes that the rows have, in order and with no sort. Returns how many."""
    codes, bins, occupied, present = table.codes[feature], scan.bins, scan.occupied, scan.present
    distinct, found = table.starts[feature + 1] - table.starts[feature], 0
    few = distinct <= 2 * len(rows)
    for n in range(len(rows)):
        code = np.uint32(codes[np.uint32(rows[n])])
        bins[code, 0] += 1.0
        bins[code, 1] += scan.weights[n]
        if table.sums == 1:
            bins[code, 2] += scan.amounts[n]
        else:
            bins[code, np.uint32(2 + table.labels[np.uint32(rows[n])])] += scan.weights[n]
        if not few:
            occupied[code >> np.uint32(6)] |= np.uint64(1) << np.uint64(code & np.uint32(63))
    if few:
        for rank in range(distinct):
            present[np.uint32(found)] = rank
            found += bins[rank, 0] > 0.0
        return found
    for word in range((distinct + 63) >> 6):
        bits, occupied[word] = occupied[word], 0
        while bits:
            present[np.uint32(found)] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            found += 1
    return found


@compiled_inline
def _walk_bins(
    table: RankedRows,
    rules: Rules,
    feature: int,
    found: int,
    share: float,
    rows: int,
    scan: Scan,
    record: bool | np.bool_,
    best: Split,
    top: float,
    leads: bool,
) -> tuple[Split, float]:
    """Scores the split after each bin, and empties the bins.

    If another view of this column `leads`, a split in the zone wins a tie, as it may come first.
    """
    bins, present, left, totals = scan.bins, scan.present, scan.left, scan.totals
    weight, tolerance, values = (
        scan.node[0],
        TIE * scan.node[2],
        table.values[table.starts[feature] :],
    )
    first, last, drawn = present[0], present[found - 1], 0.0
    if rules.random_thresholds:
        least = present[np.int64(found > 1 and values[first] == -np.inf)]
        most = present[found - 1 - np.int64(found > 1 and values[last] == np.inf)]
        drawn = values[least] + share * (values[most] - values[least])
        drawn = drawn if drawn < values[most] else values[least]
        ends = scan.ends[scan.counts[2]]
        ends[0], ends[1], ends[2] = (
            feature,
            least if bins[least, 0] == 1 else -1,
            most if bins[most, 0] == 1 else -1,
        )
        scan.counts[2] += 1
    for k in range(table.sums):
        left[k] = 0.0
    rows_left, weight_left, sum_left, chosen, chosen_rows, count = (
        0.0,
        0.0,
        0.0,
        -1,
        0.0,
        scan.counts[0],
    )
    fewest, most = np.float64(rules.min_leaf), np.float64(rows - rules.min_leaf)
    for place in range(found):
        code = np.uint32(present[place])
        rows_left, weight_left = rows_left + bins[code, 0], weight_left + bins[code, 1]
        bins[code, 0], bins[code, 1] = 0.0, 0.0
        if table.sums == 1:
            sum_left, bins[code, 2] = sum_left + bins[code, 2], 0.0
        else:
            for k in range(table.sums):
                left[k], bins[code, 2 + k] = left[k] + bins[code, 2 + k], 0.0
        if rows_left < fewest or rows_left > most:
            continue
        if rules.random_thresholds and not values[code] <= drawn < values[present[place + 1]]:
            continue
        if table.sums == 1:
            purity_left, purity_right = sum_left**2, (totals[0] - sum_left) ** 2
        else:
            purity_left, purity_right = 0.0, 0.0
            for k in range(table.sums):
                purity_left += purity_of(left[k], rules.entropy)
                purity_right += purity_of(totals[k] - left[k], rules.entropy)
        score = score_of(
            purity_left, weight_left, purity_right, weight - weight_left, rules.entropy
        )
        if not (record or score > top + (-tolerance if leads else tolerance)):
            continue
        lower, upper = (
            (first, last) if rules.random_thresholds else (present[place], present[place + 1])
        )
        if not are_apart(table, feature, lower, upper):
            continue
        wins_a_tie = leads and in_zone(table, feature, lower, upper)
        if score > top + (-tolerance if wins_a_tie else tolerance):
            top, chosen, chosen_rows, scan.counts[1] = score, place, rows_left, count
        if record:
            where, figures = scan.places[count], scan.figures[count]
            where[FEATURE], where[CODE], where[NEXT_CODE], where[ROWS_LEFT] = (
                feature,
                code,
                present[place + 1],
                rows_left,
            )
            figures[SCORE], figures[THRESHOLD], figures[WEIGHT_LEFT] = score, drawn, weight_left
            figures[PURITY_LEFT], figures[PURITY_RIGHT] = purity_left, purity_right
            for k in range(table.sums):
                figures[SUMS_LEFT + k] = sum_left if table.sums == 1 else left[k]
            count += 1
    scan.counts[0] = count
    if chosen >= 0:
        lower, upper = present[chosen], present[chosen + 1]
        threshold = drawn if rules.random_thresholds else midpoint(table, feature, lower, upper)
        best = Split(feature, lower, upper, threshold, 2 * chosen_rows > rows)
    return best, top
