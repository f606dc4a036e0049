"""Many samples of one table's rows, with sums and order statistics of them all at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from randstab.core.arrays import Array, Rows, RowSets

_SMALL_TABLE, _LARGE_SHARE = 4000, 0.25
_CANCELLED = 1e-4
"""Under this share of the whole column's variance, a difference of sums is mostly rounding."""


class Moments(NamedTuple):
    """Each is (samples, columns), over the values that are not NaN; 0 if there are none."""

    counts: Array
    means: Array
    variances: Array


class Resamples(ABC):
    total: int
    """How many rows the table has."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, sample: int) -> Rows: ...

    @property
    @abstractmethod
    def sizes(self) -> Array: ...

    @abstractmethod
    def select(self, samples: Rows) -> Self: ...

    @abstractmethod
    def copies(self) -> Array:
        """(samples, rows): how often each sample holds each row, as floats."""

    @abstractmethod
    def sums(self, table: Array) -> Array:
        """(samples, columns), over each sample's rows of the table."""

    @abstractmethod
    def _ranks_at(self, ranks: Rows, places: Rows) -> Rows:
        """The rank in the whole column of the value at each place of a sorted sample."""

    def in_order(self, table: Array, places: Rows) -> Array:
        """The values at these places of each sample's sorted columns, where NaN comes last.

        `places` and the result are (..., samples, columns).
        """
        order = np.argsort(table, axis=0)
        ranks = np.empty(table.shape, np.int32)
        np.put_along_axis(ranks, order, np.arange(len(table))[:, None], axis=0)
        found = self._ranks_at(ranks, np.clip(places, 0, self.sizes[:, None] - 1))
        return np.take_along_axis(table, order, axis=0)[found, np.arange(table.shape[1])]

    def moments(self, table: Array) -> Moments:
        known = table == table
        values = np.where(known, table, 0.0)
        centre = values.sum(0) / np.maximum(known.sum(0), 1)
        squares = np.where(known, table - centre, 0.0) ** 2
        counts = self.sums(known * 1.0)
        means = self.sums(values) / np.maximum(counts, 1)
        variances = self.sums(squares) / np.maximum(counts, 1) - (means - centre) ** 2
        doubtful = (variances < _CANCELLED * squares.mean(0)) | (counts == 0)
        for sample in np.flatnonzero(doubtful.any(1)).tolist():
            own = np.ix_(self[sample], columns := np.flatnonzero(doubtful[sample]))
            count = np.maximum(counts[sample, columns], 1)
            means[sample, columns] = mean = values[own].sum(0) / count
            variances[sample, columns] = (known[own] * (values[own] - mean) ** 2).sum(0) / count
        return Moments(counts, means, np.maximum(variances, 0))


@dataclass(frozen=True, eq=False)
class WithoutRows(Resamples):
    """Each sample is the table less a few rows, and costs only as much as those."""

    removed: RowSets
    total: int

    @classmethod
    def whole(cls, total: int) -> "WithoutRows":
        """One sample, of every row."""
        return cls(RowSets(np.empty(0, np.int64), np.zeros(2, np.int64)), total)

    def __len__(self) -> int:
        return len(self.removed)

    def __getitem__(self, sample: int) -> Rows:
        return np.delete(np.arange(self.total), self.removed[sample])

    @cached_property
    def sizes(self) -> Array:
        return self.total - self.removed.sizes

    @cached_property
    def are_single(self) -> bool:
        return bool((self.removed.sizes == 1).all())

    def select(self, samples: Rows) -> "WithoutRows":
        return WithoutRows(self.removed.select(samples), self.total)

    def copies(self) -> Array:
        copies = np.ones((len(self), self.total))
        copies[self.removed.owners, self.removed.rows] = 0
        return copies

    def over_removed(self, entries: Array) -> Array:
        """For each sample, the sum of its removed rows' entries, which run down the first axis."""
        if self.are_single:
            return entries
        sums, some = np.zeros((len(self), *entries.shape[1:])), self.removed.sizes > 0
        if some.any():
            sums[some] = np.add.reduceat(entries * 1.0, self.removed.offsets[:-1][some])
        return sums

    def sums(self, table: Array) -> Array:
        return table.sum(0) - self.over_removed(table[self.removed.rows])

    def _ranks_at(self, ranks: Rows, places: Rows) -> Rows:
        owners, gone = self.removed.owners, ranks[self.removed.rows].astype(np.int64)
        if not self.are_single:  # each becomes the number of kept rows that are below it
            apart = owners[:, None] * self.total
            earlier = np.arange(len(owners)) - self.removed.offsets[owners]
            gone = np.sort(gone + apart, axis=0) - apart - earlier[:, None]
        passed = np.moveaxis(gone <= places[..., owners, :], -2, 0)
        return places + np.moveaxis(self.over_removed(passed), 0, -2).astype(np.int64)


@dataclass(frozen=True, eq=False)
class ListedRows(Resamples):
    """Each sample is any list of rows, which may repeat."""

    samples: Sequence[Rows]
    total: int

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, sample: int) -> Rows:
        return self.samples[sample]

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(rows) for rows in self.samples])

    @property
    def are_worth_the_table(self) -> bool:
        """Whether to fit them together, at a cost for every row of the table and each sample."""
        is_small = self.total <= _SMALL_TABLE and self.sizes.sum() >= self.total
        return bool(is_small or self.sizes.mean() >= _LARGE_SHARE * self.total)

    def select(self, samples: Rows) -> "ListedRows":
        chosen = ListedRows([self.samples[n] for n in samples.tolist()], self.total)
        if "_copies" in vars(self):
            vars(chosen)["_copies"] = self._copies[samples]
        return chosen

    def copies(self) -> Array:
        return self._copies

    @cached_property
    def _copies(self) -> Array:
        return np.array([np.bincount(rows, minlength=self.total) for rows in self.samples], float)

    @cached_property
    def _matrix(self) -> Array | sparse.csr_array:
        if 8 * self.sizes.mean() > self.total:
            return self.copies()
        rows, offsets = np.concatenate(self.samples), np.r_[0, self.sizes.cumsum()]
        return sparse.csr_array((np.ones(len(rows)), rows, offsets), (len(self), self.total))

    def sums(self, table: Array) -> Array:
        return self._matrix @ table

    def _ranks_at(self, ranks: Rows, places: Rows) -> Rows:
        padded = np.full((len(self), self.sizes.max()), self.total)
        padded[np.arange(padded.shape[1]) < self.sizes[:, None]] = np.concatenate(self.samples)
        found, each = np.empty_like(places), np.arange(len(self))
        for column, of_rows in enumerate(ranks.T):
            ordered = np.sort(np.append(of_rows, np.int32(self.total))[padded], axis=1)
            found[..., column] = ordered[each, places[..., column]]
        return found
