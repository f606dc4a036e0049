"""A table's values as ranks, with the views of its gaps."""

from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.trees import splits
from randstab.learners.trees.growth import MOST_VIEWS
from randstab.learners.trees.splits import IN_ZONE, IS_GAP


class Ranking(NamedTuple):
    fields: tuple[Any, ...]
    """Those of RankedRows that the columns decide."""
    views: Rows
    """(refits, columns): the view of each refit's fill; -1 if it has none, being too rare."""


def ranked(X: Array, slots: Rows, least_gap: float | None, fills: Array) -> Ranking:
    """`fills` is (refits, columns), with NaN where gaps stay. Values within `least_gap` in float32
    tie; with None, only equal ones do.
    """
    columns, count = X.T.copy(), X.shape[1]
    kinds = np.isnan(columns).astype(np.uint8) * np.uint8(IS_GAP)
    views = np.tile(np.arange(count), (len(fills), 1))
    extra: list[tuple[int, float]] = []
    moving = []
    for column in np.flatnonzero(kinds.any(1)).tolist():
        own, values = fills[:, column], columns[column]
        if np.isnan(own[0]):
            usual, placed = np.inf, [np.inf, -np.inf]
        elif own.min() == own.max():
            usual, placed = own[0], []
        else:
            usual, placed, chosen = _places_of_fills(values, own)
            kinds[column, (own.min() <= values) & (values <= own.max())] = IN_ZONE
            views[:, column] = (
                np.where(chosen < 0, -1, count + len(extra) + chosen) if placed else column
            )
            moving.append(column)
        values[kinds[column] == IS_GAP] = usual
        extra += [(column, fill) for fill in placed]
    column_of = np.array([*range(count), *(column for column, _ in extra)])
    if extra:
        filled = [
            np.where(kinds[column] == IS_GAP, fill, columns[column]) for column, fill in extra
        ]
        columns = np.vstack([columns, filled])
    codes, values, starts, ceilings, bridges = _ranks(columns, least_gap)
    about = _about(column_of, slots, codes, kinds, moving)
    return Ranking(
        (codes, values, starts, ceilings, bridges, about, kinds, slots.astype(np.int64)), views
    )


def _places_of_fills(values: Array, fills: Array) -> tuple[float, list[float], Rows]:
    """A fill in the zone that ties with no value; one for each view; and the view of each refit."""
    known = np.unique(values[values == values])
    places = np.searchsorted(known, fills, "left") + np.searchsorted(known, fills, "right")
    least = fills.min()
    apart = (least + min([fills.max(), *known[known > least][:1]])) / 2 if least in known else least
    _, first, which, counts = np.unique(places, True, True, True)
    if len(first) == 1:
        return apart, [], which
    common = np.argsort(-counts, kind="stable")[:MOST_VIEWS]
    numbers = np.full(len(first), -1)
    numbers[common] = np.arange(len(common))
    return apart, fills[first[common]].tolist(), numbers[which]


def _ranks(columns: Array, least_gap: float | None) -> tuple[Rows, Array, Rows, Array, Array]:
    ordered = np.sort(columns, axis=1)
    is_new = np.ones(columns.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
    codes = (columns > ordered[:, :1]).astype(np.int32)
    many = np.flatnonzero(np.count_nonzero(is_new, axis=1) > 2)  # sorting values is far quicker
    codes[many[:, None], np.argsort(columns[many], axis=1)] = is_new[many].cumsum(1) - 1
    values = ceilings = ordered[is_new]
    starts = np.concatenate([[0], is_new.sum(1).cumsum()])
    if least_gap is not None:
        ceilings = (values.astype(np.float32) + np.float32(least_gap)).astype(np.float64)
    ties_next = np.append((values[:-1] < values[1:]) & (values[1:] <= ceilings[:-1]), False)
    bridges = np.zeros(columns.shape[1], bool)
    if (is_bridge := ties_next & np.roll(ties_next, 1)).any():
        bridges = is_bridge[codes + starts[:-1, None]].any(0)
    return codes, values, starts, ceilings, bridges


def _about(column_of: Rows, slots: Rows, codes: Rows, kinds: Array, moving: list[int]) -> Rows:
    count, about = len(kinds), np.full((len(column_of), splits.SLOT + 1), -1, np.int32)
    about[:, splits.COLUMN] = column_of
    about[slots[slots >= 0], splits.SLOT] = np.flatnonzero(slots >= 0)
    about[:, splits.FIRST_VIEW] = count + np.searchsorted(column_of[count:], column_of, "left")
    about[:, splits.END_OF_VIEWS] = count + np.searchsorted(column_of[count:], column_of, "right")
    for feature in np.flatnonzero(np.isin(column_of, moving)).tolist() if moving else ():
        own, kind = codes[feature], kinds[column_of[feature]]
        if feature >= count:
            about[feature, [splits.ZONE_LOW, splits.ZONE_HIGH]] = (
                own[kind > 0].min(),
                own[kind > 0].max(),
            )
        if (fill := own[kind == IS_GAP][0]) not in own[kind == IN_ZONE]:
            about[feature, splits.FILL_CODE] = fill
    return about
