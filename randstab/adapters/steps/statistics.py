"""What each kind of step learns from the rows, for many samples at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.prepared import ColumnMaps
from randstab.core.resamples import Moments, Resamples, WithoutRows
from randstab.learners.class_weights import classes_of

_LEAST_RANGE = 10 * np.finfo(np.float64).eps
"""scikit-learn does not scale by less."""
_MOST_CANDIDATES = 256
_TIED_SCORES = 1e-7
_MOST_OFFSET = 1e3


@dataclass(eq=False)
class Learning:
    """The steps so far, for each sample. A stage updates `maps` and `regular` in place."""

    data: Dataset
    table: Array
    samples: Resamples
    maps: ColumnMaps
    regular: Array
    """False for a sample whose steps do something that maps cannot say."""

    def counts(self, columns: Rows) -> Array:
        """Of the values that are not gaps."""
        return self.samples.sums(~np.isnan(self.table[:, columns]) * 1.0).astype(np.int64)

    def filled_gaps(self, columns: Rows, counts: Array) -> Array:
        is_filled = ~np.isnan(self.maps.fills[:, columns])
        return (self.samples.sizes[:, None] - counts) * is_filled

    def moments(self, columns: Rows) -> Moments:
        """With the gaps filled, where they are."""
        counts, means, variances = self.samples.moments(self.table[:, columns])
        if (gaps := self.filled_gaps(columns, counts)).any():
            apart, counts = np.nan_to_num(self.maps.fills[:, columns] - means), counts + gaps
            share = gaps / np.maximum(counts, 1)
            means, variances = means + share * apart, (1 - share) * (variances + share * apart**2)
        self.regular &= counts.all(1)
        return Moments(counts, means, variances)

    def quantiles(self, columns: Rows, shares: list[float]) -> Array:
        """(shares, samples, columns), with the gaps filled, and interpolated as NumPy does."""
        counts, table = self.counts(columns), self.table[:, columns]
        gaps, fills = self.filled_gaps(columns, counts), self.maps.fills[:, columns]
        self.regular &= (counts + gaps).all(1)
        exact = (counts + gaps - 1) * np.array(shares)[:, None, None]
        places = np.stack([np.floor(exact), np.ceil(exact)]).astype(np.int64)
        values = self.samples.in_order(table, places)
        if gaps.any():  # they are a run of equal values, somewhere among the others
            below = np.where(places >= gaps, self.samples.in_order(table, places - gaps), -np.inf)
            values = np.where(gaps > 0, np.maximum(below, np.fmin(fills, values)), values)
        return values[0] + (values[1] - values[0]) * (exact - places[0])

    def rescale(self, columns: Rows, centres: Array | None, spreads: Array | None) -> None:
        """Both are in the table's own units. A spread of NaN leaves the scale as it is."""
        if centres is not None:
            self.maps.shifts[:, columns] = centres
        if spreads is not None:
            scales = self.maps.scales
            scales[:, columns] = np.where(np.isnan(spreads), scales[:, columns], spreads)

    def usable(self, columns: Rows, spreads: Array) -> Array:
        return np.where(spreads / self.maps.scales[:, columns] < _LEAST_RANGE, np.nan, spreads)


Stage: TypeAlias = Callable[[Learning], None]


def medians(learning: Learning, columns: Rows) -> Array:
    counts = learning.counts(columns)
    places = np.stack([(counts - 1) // 2, counts // 2])
    return learning.samples.in_order(learning.table[:, columns], places).mean(0)


def means(learning: Learning, columns: Rows) -> Array:
    return learning.samples.moments(learning.table[:, columns]).means


def modes(learning: Learning, columns: Rows) -> Array:
    """The least of the commonest values."""
    samples, found = learning.samples, []
    for column in learning.table[:, columns].T:
        values, counts = np.unique(column[column == column], return_counts=True)
        if isinstance(samples, WithoutRows):  # some value among these loses no row
            most = samples.removed.sizes.max(initial=0) + 1
            values = values[np.sort(np.argsort(-counts, kind="stable")[:most])]
        if len(values) <= _MOST_CANDIDATES:
            found.append(values[samples.sums((column[:, None] == values) * 1.0).argmax(1)])
        else:
            found.append([_mode(column[samples[n]]) for n in range(len(samples))])
    return np.array(found).T


def _mode(column: Array) -> float:
    values, counts = np.unique(column[column == column], return_counts=True)
    return values[counts.argmax()] if len(values) else np.nan


def fill(
    statistic: Callable[[Learning, Rows], Array],
    columns: Rows,
    keeps_empty: bool,
    learning: Learning,
) -> None:
    """A column of nothing but gaps is filled with 0 if it `keeps_empty`."""
    known = learning.counts(columns) > 0
    learning.maps.fills[:, columns] = np.where(known, statistic(learning, columns), 0.0)
    learning.regular &= known.all(1) | keeps_empty


def standardise(
    columns: Rows,
    centre: bool,
    scale: bool,
    is_constant: Callable[[Array, Array, Array], Array],
    learning: Learning,
) -> None:
    (counts, mean, variance), maps = learning.moments(columns), learning.maps
    shifts, scales = maps.shifts[:, columns], maps.scales[:, columns]
    flat = is_constant(variance / scales**2, (mean - shifts) / scales, counts)
    spreads = np.where(flat, np.nan, np.sqrt(variance))
    learning.rescale(columns, mean if centre else None, spreads if scale else None)


def to_range(columns: Rows, low: float, high: float, learning: Learning) -> None:
    least, most = learning.quantiles(columns, [0, 1])
    learning.rescale(columns, None, learning.usable(columns, most - least))
    spreads = learning.maps.scales[:, columns] / (high - low)
    learning.rescale(columns, least - low * spreads, spreads)


def by_largest(columns: Rows, learning: Learning) -> None:
    ends = learning.quantiles(columns, [0, 1]) - learning.maps.shifts[:, columns]
    learning.rescale(columns, None, learning.usable(columns, np.abs(ends).max(0)))


def by_quantiles(
    columns: Rows, centre: bool, shares: list[float] | None, width: float, learning: Learning
) -> None:
    """The range between the quantiles at `shares` becomes `width`."""
    median, *ends = learning.quantiles(columns, [0.5, *(shares or [])])
    learning.rescale(columns, median if centre else None, None)
    if shares:
        learning.rescale(columns, None, learning.usable(columns, ends[1] - ends[0]))
        learning.maps.scales[:, columns] /= width


def keep_if_seen(columns: Rows, learning: Learning) -> None:
    """For columns of 0 and 1."""
    ones = learning.samples.sums(np.nan_to_num(learning.table[:, columns]))
    if np.isnan(learning.table[:, columns]).any():
        gaps = learning.filled_gaps(columns, learning.counts(columns))
        ones = ones + gaps * np.nan_to_num(learning.maps.fills[:, columns])
    learning.maps.kept[:, columns] = ones > 0


def keep_the_best(columns: Rows, count: int, learning: Learning) -> None:
    """By the F statistic, which rises with the share of variance that the target explains."""
    data, samples, maps = learning.data, learning.samples, learning.maps
    _, mean, variance = learning.moments(columns)
    table = learning.table[:, columns]
    centre, gaps = mean[0], np.isnan(table)
    fills = np.nan_to_num(maps.fills[:, columns] - centre)

    def products(by_row: Array) -> Array:
        sums = samples.sums(np.where(gaps, 0.0, table - centre) * by_row[:, None])
        sums += fills * samples.sums(gaps * by_row[:, None])
        return sums - (mean - centre) * samples.sums(by_row[:, None])

    with np.errstate(divide="ignore", invalid="ignore"):
        if data.classes is None:
            spread = samples.moments(data.targets[:, None]).variances * samples.sizes[:, None]
            explained = products(data.targets - data.targets.mean()) ** 2 / spread
        else:
            members = np.eye(len(data.classes))[np.unique(classes_of(data))][:, classes_of(data)]
            explained = sum(products(one) ** 2 / samples.sums(one[:, None]) for one in members)
        shares = explained / variance / samples.sizes[:, None]
    varies, kept = variance > 1e-20 * mean**2, maps.kept[:, columns]
    shares = np.where(kept, np.where(varies, shares, 0.0), -1.0)
    ordered = np.pad(-np.sort(-shares, axis=1), [(0, 0), (0, count + 1)], constant_values=-1.0)
    last, following = ordered[:, count - 1], ordered[:, count]
    maps.kept[:, columns] = kept & (shares >= last[:, None])
    # scikit-learn's raw sums of squares round off a large mean, and a constant's score is noise.
    is_rounded = (mean - maps.shifts[:, columns]) ** 2 > _MOST_OFFSET**2 * variance
    is_rounded &= varies | (mean != maps.shifts[:, columns])
    is_clear = (last - following > _TIED_SCORES) & ~(is_rounded & kept).any(1)
    learning.regular &= (following < 0) | (is_clear & (ordered[:, 0] < 1 - _TIED_SCORES))
