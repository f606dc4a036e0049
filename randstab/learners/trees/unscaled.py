"""Trees that were grown on plain columns, in place of trees behind each refit's own steps."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.prepared import ColumnMaps
from randstab.learners.trees.growth import Nodes
from randstab.learners.trees.routing import SCALE, SHIFT, Steps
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


class RoundingTies:
    """Values that the shared trees tell apart, and that a refit's scaler and float32 make one."""

    def __init__(self, table: RankedRows, maps: ColumnMaps, steps: Steps, least_gap: float) -> None:
        self.columns = table.about[:, COLUMN].repeat(np.diff(table.starts))
        self.values = np.where(np.isinf(steps.values), np.nan, steps.values)
        self.blurs, self.least_gap = _widest_blur(self.values, self.columns, maps), least_gap
        known = np.flatnonzero(self.values == self.values)
        rises = np.diff(self.values[known])
        self.are_possible = bool(((rises > 0) & (rises <= self.blurs[known[1:]])).any())

    def parted(self, nodes: Nodes, roots: Rows) -> dict[int, Rows]:
        """For each tree that parts values which may tie, their (pairs, 2) places in the table."""
        splits = np.flatnonzero(nodes.links[: nodes.used[0], 0] >= 0)
        low, high = nodes.ends[splits].T
        splits = splits[self.values[high] - self.values[low] <= self.blurs[high]]
        trees = np.searchsorted(roots[:, 0], splits, "right") - 1
        return {n: np.unique(nodes.ends[splits[trees == n]], axis=0) for n in set(trees.tolist())}

    def tied(self, pairs: Rows, steps: Steps) -> Array:
        """(refits, pairs)."""
        own = steps.maps[:, self.columns[pairs]]
        rounded = ((self.values[pairs] - own[..., SHIFT]) / own[..., SCALE]).astype(np.float32)
        return rounded[..., 1] <= rounded[..., 0] + np.float32(self.least_gap)

    def tying(self, table: RankedRows, pairs: Rows) -> RankedRows:
        ceilings, bridges = table.ceilings.copy(), table.bridges.copy()
        for column, (low, high) in zip(self.columns[pairs[:, 0]], self.values[pairs], strict=True):
            within = (self.columns == column) & (low <= self.values) & (self.values <= high)
            ceilings[within] = np.maximum(ceilings[within], high)
            bridges |= within[table.starts[column] + table.codes[column]]
        return table._replace(ceilings=ceilings, bridges=bridges)
