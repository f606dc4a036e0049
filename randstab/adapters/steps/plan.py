"""Steps, written as a plain table that learns nothing and stages that learn its maps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from randstab.adapters.steps.statistics import Learning, Stage
from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.features import like
from randstab.core.prepared import ColumnMaps
from randstab.core.resamples import Resamples
from randstab.learners.stand_in import Obstacle

Maker: TypeAlias = Callable[[Features, Array], Array]
"""From the raw rows and the columns made so far to some more. It may raise an Obstacle."""


@dataclass(frozen=True)
class Column:
    key: str
    """Its name in every sample's table."""
    texts: dict[Any, int] | None = None
    """For text, the code of each. Any other is -1."""
    filled: bool = False
    scaled: bool = False
    optional: bool = False
    """Whether a sample may lack it."""


class Plan:
    """Each step adds columns, or a stage, or both. `output` is what reaches the learner."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.columns: list[Column] = []
        self.stages: list[Stage] = []
        self.output: Rows = np.empty(0, np.int64)
        self.in_float32 = False
        """Whether the steps themselves round to it."""
        self._makers: list[tuple[Maker, slice]] = []
        self._room = np.empty((len(data), 0), order="F")

    @property
    def table(self) -> Array:
        return self._room[:, : len(self.columns)]

    def add(self, maker: Maker, columns: Sequence[Column]) -> Rows:
        block, start = maker(self.data.X, self.table), len(self.columns)
        if (end := start + len(columns)) > self._room.shape[1]:
            self._room = np.asfortranarray(np.pad(self.table, [(0, 0), (0, 2 * end - start)]))
        self._room[:, start:end] = block
        self._makers.append((maker, slice(start, end)))
        self.columns += columns
        return np.arange(start, end)

    def mark(self, columns: Rows, **facts: Any) -> None:
        for column in columns.tolist():
            self.columns[column] = replace(self.columns[column], **facts)

    def about(self, columns: Iterable[int]) -> list[Column]:
        return [self.columns[column] for column in columns]

    def require_no_gaps(self, columns: Rows) -> None:
        """In new rows too, except where they are filled."""
        unfilled = columns[[not one.filled for one in self.about(columns)]]
        self.add(partial(_no_gaps, unfilled), [])

    @property
    def keys(self) -> Array:
        return np.array([column.key for column in self.about(self.output)], object)

    def plain(self, X: Any) -> Array:
        """The plain table of other rows."""
        X = like(X, self.data.no_rows, "X")
        table = np.empty((X.shape[0], len(self.columns)), order="F")
        for maker, made in self._makers if len(table) else ():
            table[:, made] = maker(X, table)
        return np.ascontiguousarray(table[:, self.output])

    def maps(self, samples: Resamples) -> tuple[ColumnMaps, Array]:
        """Each sample's, and whether they are all that its steps do."""
        maps = ColumnMaps.unchanged(len(samples), len(self.columns))
        learning = Learning(self.data, self.table, samples, maps, np.ones(len(samples), bool))
        for stage in self.stages:
            stage(learning)
        maps = maps[:, self.output]
        return maps, learning.regular & maps.kept.any(1)


def _no_gaps(columns: Rows, X: Features, table: Array) -> Array:
    if np.isnan(table[:, columns]).any():
        raise Obstacle("some rows have gaps that no step fills")
    return table[:, :0]
