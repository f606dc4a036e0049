"""Trees that were grown on plain columns, in place of trees behind each refit's own steps."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.prepared import ColumnMaps
from randstab.learners.trees.growth import Nodes
from randstab.learners.trees.routing import Steps
from randstab.learners.trees.splits import COLUMN, FILL_CODE, FIRST_VIEW, RankedRows

_ROUNDING = 3e-7
"""Of float32, and scikit-learn's least gap between values, with room to spare."""


def _blur(values: Array, shifts: Array, scales: Array) -> Array:
    """How near to a value another must be for a tree behind this scaler to take them for one."""
    return _ROUNDING * (scales + np.abs(values - shifts))


def _widest_blur(values: Array, columns: Rows, maps: ColumnMaps) -> Array:
    scales = maps.scales.max(0)[columns]
    ends = maps.shifts.min(0)[columns], maps.shifts.max(0)[columns]
    return np.maximum(*(_blur(values, shifts, scales) for shifts in ends))


def tie_with_their_fills(X: Array, maps: ColumnMaps) -> Array:
    """For each refit, whether rounding may tie a fill with a value that it does not equal."""
    ties = np.zeros(len(maps), bool)
    for column in np.flatnonzero(np.isnan(X).any(0) & ~np.isnan(maps.fills[0])).tolist():
        known, own = np.unique(X[:, column]), maps[:, column]
        blur = _blur(own.fills, own.shifts, own.scales)
        near = np.searchsorted(known, own.fills + blur) - np.searchsorted(known, own.fills - blur)
        ties |= near > np.isin(own.fills, known)
    return ties


def steps_of(table: RankedRows, maps: ColumnMaps, views: Rows, follow_rounding: bool) -> Steps:
    count, values = views.shape[1], table.values.copy()
    fills = np.flatnonzero(table.about[:, FILL_CODE] >= 0)
    values[table.starts[fills] + table.about[fills, FILL_CODE]] = np.nan
    near = np.full(count, -1.0)
    if follow_rounding:
        known = np.where(np.isinf(table.values), np.nan, table.values)[: table.starts[count]]
        ends = (
            np.nan_to_num(end.reduceat(known, table.starts[:count])) for end in (np.fmin, np.fmax)
        )
        near = np.maximum(*(_widest_blur(end, np.arange(count), maps) for end in ends))
    own = [maps.fills, maps.shifts, maps.scales, views - table.about[:count, FIRST_VIEW]]
    limits = np.column_stack([near, maps.fills.min(0), maps.fills.max(0)])
    return Steps(np.stack(own, axis=-1), limits, values)


def rounding_may_tie(table: RankedRows, maps: ColumnMaps, nodes: Nodes) -> bool:
    """Whether a node parts two values that some refit's scaler and float32 may make one."""
    columns = table.about[:, COLUMN].repeat(np.diff(table.starts))
    values = np.where(np.isinf(table.values), np.nan, table.values)
    fills = np.flatnonzero(table.about[:, FILL_CODE] >= 0)
    values[table.starts[fills] + table.about[fills, FILL_CODE]] = np.nan
    blurs, known = _widest_blur(values, columns, maps), np.flatnonzero(values == values)
    rises = np.diff(values[known])
    if not ((rises > 0) & (rises <= blurs[known[1:]])).any():
        return False
    low, high = nodes.ends[: nodes.used[0]][nodes.links[: nodes.used[0], 0] >= 0].T
    return bool((values[high] - values[low] <= blurs[high]).any())
