"""How the steps before a learner hand their refits to it.

Imputing, encoding, scaling and choosing columns all come to the same thing. One *plain* table, with
NaN for a gap and a column for every category, learns nothing. Each sample of the rows then has its
own fill, shift and scale for each column, and keeps some of the columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.model import ModelStack
from randstab.core.resamples import Resamples

_Draw = TypeVar("_Draw")


@dataclass(frozen=True, eq=False)
class ColumnMaps:
    """x becomes ((fill if it is a gap, else x) - shift) / scale. Each is (samples, columns)."""

    fills: Array
    """NaN leaves a gap."""
    shifts: Array
    scales: Array
    kept: Array

    @classmethod
    def unchanged(cls, samples: int, columns: int) -> "ColumnMaps":
        shape = samples, columns
        return cls(np.full(shape, np.nan), np.zeros(shape), np.ones(shape), np.ones(shape, bool))

    def __len__(self) -> int:
        return len(self.kept)

    def __getitem__(self, where: Any) -> "ColumnMaps":
        return ColumnMaps(*(getattr(self, field.name)[where] for field in fields(self)))

    def apply(self, plain: Array, sample: int = 0) -> Array:
        """The rows as the learner of this sample sees them."""
        table = np.where(np.isnan(plain), self.fills[sample], plain)
        table -= self.shifts[sample]
        table /= self.scales[sample]
        return table if self.kept[sample].all() else table.compress(self.kept[sample], axis=1)

    def in_units_of(self, other: "ColumnMaps") -> "ColumnMaps":
        """The same maps, for a table that has had the one shift and scale of `other`."""
        fills = (self.fills - other.shifts) / other.scales
        shifts = (self.shifts - other.shifts) / other.scales
        return ColumnMaps(fills, shifts, self.scales / other.scales, self.kept)


@dataclass(frozen=True, eq=False)
class PreparedRows:
    data: Dataset
    """With the plain table as its X."""
    whole: ColumnMaps
    """The maps of all the rows."""
    given: Dataset
    """The rows as the steps themselves give them, which may be sparse or in float32."""

    @classmethod
    def as_given(cls, data: Dataset, numbers: Array) -> "PreparedRows":
        return cls(data.with_features(numbers), ColumnMaps.unchanged(1, numbers.shape[1]), data)

    @cached_property
    def encoded(self) -> Dataset:
        return self.data.with_features(self.whole.apply(self.data.X))

    def keeping(self, kept: Array) -> "PreparedRows":
        return replace(self, whole=replace(self.whole, kept=kept[None]))


class PreparedFits(ABC):
    """A learner's fits on samples of some prepared rows, each sample with maps of its own."""

    how: str
    """The fast path, in words."""
    chunk_size: int = 256
    bytes_per_refit: int = 0

    @abstractmethod
    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        """Models of the plain table.

        The caller makes anew any that is marked as unconverged, and any output that is NaN.
        """


class TiedToColumns:
    """An r that makes choices for each column, which stay when another column leaves."""

    source: Dataset | None = None
    """The raw rows that it was drawn for, if steps make the columns."""
    slots: Rows | None = None
    """For each column that those rows gave, its position now, or -1."""

    def slots_for(self, columns: int) -> Rows:
        return np.arange(columns) if self.slots is None else self.slots


def with_fields(r: _Draw, **changes: Any) -> _Draw:
    other = copy(r)
    vars(other).update(changes)
    return other
