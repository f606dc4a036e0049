"""Columns that no step has learned from yet, and the steps that learn nothing."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.adapters.steps.plan import Column, Plan
from randstab.adapters.steps.statistics import Learning
from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import take_rows
from randstab.core.mapped import Transform, unchanged
from randstab.core.randomness import generator
from randstab.learners.stand_in import Obstacle, precision_of

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "empty")
_ROWS_TRIED_ALONE = 8


@dataclass(frozen=True, eq=False)
class Raw:
    """Some columns of a table, which `source` makes from the user's."""

    source: Transform
    table: Features
    """What it makes of the training rows."""
    positions: Rows
    key: str

    @classmethod
    def of(cls, X: Features) -> "Raw":
        return cls(unchanged, X, np.arange(X.shape[1]), "")

    def select(self, positions: Rows, branch: int) -> "Raw":
        return Raw(self.source, self.table, self.positions[positions], f"{self.key}{branch:04}/")

    def then(self, step: Any, is_sure: bool) -> "Raw":
        """After a step that learns nothing. Unless that `is_sure`, it is put to the test."""
        rows = _columns(self.table, self.positions)
        table = _applied(step, rows)
        if not is_sure:
            _require_rows_alone(step, rows, table)
        source = partial(_through, self.source, self.positions, step)
        return Raw(source, table, np.arange(table.shape[1]), self.key)

    def read(self, plan: Plan) -> Rows:
        """Adds them to the plan: numbers as they are, and text as codes."""
        is_frame = isinstance(self.table, pd.DataFrame)
        kinds = self.table.dtypes.tolist() if is_frame else [self.table.dtype] * self.table.shape[1]
        texts = [
            None if kinds[position].kind in "biuf" else _codes_of(_values(self.table, position))
            for position in self.positions.tolist()
        ]
        if any(kinds[position] in (np.float32, np.float16) for position in self.positions):
            plan.in_float32 |= precision_of(_columns(self.table, self.positions)) is np.float32
        columns = [Column(f"{self.key}{n:07}", own) for n, own in enumerate(texts)]
        return plan.add(partial(_read, self.source, self.positions, texts), columns)


def _columns(table: Features, positions: Rows) -> Features:
    return table.take(positions, axis=1)


def _values(table: Features, position: int) -> list[Any]:
    is_frame = isinstance(table, pd.DataFrame)
    column = table[table.columns[position]] if is_frame else table[:, position]
    return np.asarray(column, "O").tolist()


def _codes_of(values: list[Any]) -> dict[Any, int] | None:
    """None for numbers that are only stored as objects."""
    if pd.api.types.infer_dtype(values, skipna=True) in _NUMBERS:
        return None
    distinct = set(values)
    known = sorted(value for value in distinct if isinstance(value, str))
    if any(value is not None and not is_nan(value) for value in distinct.difference(known)):
        raise Obstacle("a column is neither numbers nor text")
    return {value: code for code, value in enumerate([*known, *[None] * (None in distinct)])}


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def _read(source: Transform, positions: Rows, texts: list[Any], X: Features, table: Array) -> Array:
    X, block = source(X), np.empty((len(table), len(positions)), order="F")
    numeric = np.array([codes is None for codes in texts], bool)
    try:
        if numeric.any():
            numbers = _columns(X, positions[numeric])
            is_frame = isinstance(numbers, pd.DataFrame)
            block[:, numeric] = numbers.to_numpy(float, na_value=np.nan) if is_frame else numbers
    except (TypeError, ValueError):
        raise Obstacle("a column of numbers holds text in some rows") from None
    for n in np.flatnonzero(~numeric).tolist():
        values = _values(X, positions[n])
        block[:, n] = list(map(texts[n].get, values, repeat(-1)))
        for row in np.flatnonzero(block[:, n] < 0).tolist():
            block[row, n] = np.nan if is_nan(values[row]) else -1
    if np.isinf(block).any():
        raise Obstacle("some values are infinite")
    return block


def _applied(step: Any, rows: Features) -> Features:
    try:
        with warnings.catch_warnings(action="ignore"):
            table = step.transform(rows.copy())
    except Exception:  # the user's function may raise anything; the loop will report it
        raise Obstacle(f"the step {type(step).__name__} fails on some rows") from None
    table = table.toarray() if sparse.issparse(table) else table
    if not isinstance(table, pd.DataFrame | np.ndarray) or table.shape[:-1] != rows.shape[:1]:
        raise Obstacle(f"the step {type(step).__name__} does not give a table of the same rows")
    return table


def _through(source: Transform, positions: Rows, step: Any, X: Features) -> Features:
    return _applied(step, _columns(source(X), positions))


def _same(first: Features, second: Features) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape:
        return False
    if first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-13, atol=0, equal_nan=True)
    return pd.DataFrame(first).astype(object).equals(pd.DataFrame(second).astype(object))


def _require_rows_alone(step: Any, rows: Features, table: Features) -> None:
    """A function may learn from the rows that it is given, as X - X.mean() does. Halves would
    show that, and so would a gap or an extreme value on its own.
    """
    frame = pd.DataFrame(rows)
    ranks, every = frame.select_dtypes("number").rank().fillna(0).to_numpy(), np.arange(len(frame))
    unusual = [*frame.isna().to_numpy().argmax(0), *ranks.argmax(0), *ranks.argmin(0)]
    alone = np.array(list(dict.fromkeys(unusual))[:_ROWS_TRIED_ALONE])[:, None]
    for some in filter(len, [every[::2], every[1::2], *alone]):
        if not _same(_applied(step, take_rows(rows, some)), take_rows(table, some)):
            raise Obstacle(f"the step {type(step).__name__} looks at more than one row at a time")


def each_value(plan: Plan, step: Any, columns: Rows, is_sure: bool) -> Rows:
    """A step that learns nothing, after an imputer. Applied to each value, it maps a fill too."""
    about, name = plan.about(columns), type(step).__name__
    if any(one.scaled or one.optional or one.texts is not None for one in about):
        raise Obstacle(f"the step {name} comes after a scaler or an encoder")
    filled = np.array([one.filled for one in about])
    function: Callable[[Array], Array] = partial(_of_each_value, step, filled)
    rows = plan.table[:, columns]
    if (table := function(rows)).shape != rows.shape:
        raise Obstacle(f"the step {name} mixes columns after they were filled")
    if not is_sure:
        rows = np.where(np.isnan(rows) & filled, 1.0, rows)
        _require_rows_alone(step, rows, table := _applied(step, rows))
        order = generator(0, "values").permuted(np.indices(rows.shape)[0], axis=0)
        shuffled = (np.take_along_axis(np.asarray(one), order, 0) for one in (rows, table))
        if not _same(_applied(step, next(shuffled)), next(shuffled)):
            raise Obstacle(f"the step {name} mixes columns after they were filled")

    def learn(learning: Learning) -> None:
        fills = np.asarray(_applied(step, np.where(filled, learning.maps.fills[:, columns], 1.0)))
        learning.regular &= np.isfinite(fills[:, filled]).all(1)
        learning.maps.fills[:, made] = np.where(filled, fills, np.nan)

    made = plan.add(lambda X, table: function(table[:, columns]), about)
    plan.stages.append(learn)
    return made


def _of_each_value(step: Any, filled: Array, rows: Array) -> Array:
    gaps = np.isnan(rows) & filled
    table = np.asarray(_applied(step, np.where(gaps, 1.0, rows)), float)
    if table.shape != rows.shape:
        return table
    if np.isinf(table[~gaps]).any() or np.isnan(table[~gaps & filled]).any():
        raise Obstacle(f"the step {type(step).__name__} gives values that are not finite")
    return np.where(gaps, np.nan, table)
