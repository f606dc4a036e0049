"""Names for the array types, and a compact list of row sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from randstab.core.errors import ParameterError

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[Any]
"""Positions in a data set, as integers."""
Features: TypeAlias = Any
"""A DataFrame, a SciPy sparse matrix, or an array whose first axis runs over the rows."""


def as_rows(rows: Any, total: int) -> Rows:
    """Positions from one position, a list of them, a slice or a mask."""
    if isinstance(rows, slice):
        return np.arange(total)[rows]
    rows = np.atleast_1d(np.asarray(rows))
    if rows.dtype == bool and rows.shape == (total,):
        return np.flatnonzero(rows)
    if rows.size and (
        rows.ndim > 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= total
    ):
        raise ParameterError(f"Rows must be whole positions from 0 to {total - 1}, or a mask.")
    return rows.astype(np.int64, copy=False)


@dataclass(frozen=True, eq=False)
class RowSets:
    """A list of row sets in two flat arrays: set i is `rows[offsets[i]:offsets[i + 1]]`."""

    rows: Rows
    offsets: Rows

    @classmethod
    def of(cls, sets: Any, total: int) -> "RowSets":
        if isinstance(sets, RowSets):
            return sets
        parts = [np.unique(as_rows(rows, total)) for rows in sets]
        offsets = np.cumsum([0, *map(len, parts)])
        return cls(np.concatenate([np.empty(0, np.int64), *parts]), offsets)

    @classmethod
    def from_owners(cls, rows: Rows, owners: Rows, count: int) -> "RowSets":
        """`count` sets, from rows that are sorted by `owners`, the set that each belongs to."""
        return cls(rows, np.searchsorted(owners, np.arange(count + 1)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Rows]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Rows:
        return self.rows[self.offsets[index] : self.offsets[index + 1]]

    @cached_property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> Rows:
        """For each entry of `rows`, the set that it belongs to."""
        return np.arange(len(self)).repeat(self.sizes)

    @property
    def first_rows(self) -> Rows:
        return self.rows[self.offsets[:-1]]

    def select(self, indices: Rows) -> "RowSets":
        sizes = self.sizes[indices]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        entries = np.repeat(self.offsets[indices] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return RowSets(self.rows[entries], offsets)

    def holders(self, total: int) -> "RowSets":
        """For each of `total` rows, the sets that hold it."""
        offsets = np.concatenate([[0], np.bincount(self.rows, minlength=total).cumsum()])
        return RowSets(self.owners[self.rows.argsort(kind="stable")], offsets)

    def among(self, rows: Rows) -> tuple[Rows, "RowSets"]:
        """Which sets hold some of these sorted rows, and those sets as positions in `rows`."""
        held = np.isin(self.rows, rows)
        indices, owners = np.unique(self.owners[held], return_inverse=True)
        places = np.searchsorted(rows, self.rows[held])
        return indices, RowSets.from_owners(places, owners, len(indices))

    def largest(self, values: Array) -> Array:
        """The largest of `values` in each set. They have one entry for each of `rows`."""
        return np.maximum.reduceat(values, self.offsets[:-1])

    def means(self, values: Array) -> Array:
        """The mean over each set of `values`, whose last axis has one entry for each of `rows`."""
        return np.add.reduceat(values, self.offsets[:-1], axis=-1) / self.sizes
