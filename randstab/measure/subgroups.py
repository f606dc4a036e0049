"""The subgroups that a user's `by` names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, ParameterError, listing, suggestion
from randstab.core.rounding import plain

MISSING = "(missing)"
_MOST_CODES, _MOST_LEVELS = 8, 40
"""A column with more numbers than the first is cut into thirds."""


def with_columns(data: Dataset, by: Any) -> tuple[Dataset, list[Any]]:
    """The data with any values in `by` kept aside, and the names of the columns."""
    if by is None:
        return data, []
    are_names = isinstance(by, list | tuple) and all(isinstance(one, str) for one in by)
    if are_names and len(by) == len(data) and not set(by) <= set(data.column_names):
        are_names = len(set(by)) == len(by)  # or else it has a label for each row
    if isinstance(by, str) or are_names:
        names = [by] if isinstance(by, str) else by
        return data, list(dict.fromkeys(_name_in(data, name) for name in names))
    given = dict(by.items()) if isinstance(by, Mapping | pd.DataFrame) else None
    given = {getattr(by, "name", None) or "subgroup": by} if given is None else given
    columns = {str(name): _aligned(data, values) for name, values in given.items()}
    aside = {name: partial(pd.Series, values) for name, values in columns.items()}
    return data.with_aside(aside), list(columns)


def _name_in(data: Dataset, name: str) -> Any:
    names = data.column_names
    for spelled in (str, lambda one: " ".join(str(one).casefold().split())):
        if len(found := [one for one in names if spelled(one) == spelled(name)]) == 1:
            return found[0]
    choices = (
        f"Set by (study.by) to one of: {listing(names)}; or in Python give" if names else "Give"
    )
    raise ParameterError(
        f"The table has no column {name!r}.{suggestion(name, names)} {choices} a value for each "
        f"row."
    )


def _aligned(data: Dataset, values: Any) -> pd.Series:
    if np.ndim(values) != 1 or len(values) != len(data):
        raise ParameterError(
            f"by must name columns, or have one value for each of the {len(data):,} rows."
        )
    both_indexed = isinstance(values, pd.Series) and isinstance(data.X, pd.DataFrame)
    if both_indexed and not values.index.equals(data.X.index):
        raise DataError(
            "The index of by differs from that of X, so their rows may not correspond. Give "
            "by.loc[X.index] to match them by index, or by.to_numpy() to match by order."
        )
    return pd.Series(values).set_axis(data.tags)


@dataclass(frozen=True, eq=False)
class Grouping:
    """One column's subgroups, for any rows that have that column."""

    column: Any
    cuts: pd.Index | None
    levels: list[str]

    @classmethod
    def of(cls, column: Any, *tables: Dataset) -> "Grouping":
        values = pd.concat([_values(table, column) for table in tables]).infer_objects()
        known = values.dropna()
        if values.dtype.kind in "iufMm" and known.nunique() > _MOST_CODES:
            cuts = pd.Index(known.quantile([1 / 3, 2 / 3], "lower").unique())
            cuts = cuts[cuts < known.max()] if cuts[0] < known.max() else None
            cuts = pd.Index([known[known < known.max()].max()]) if cuts is None else cuts
            levels = _ranges(cuts)
        else:
            distinct = known.drop_duplicates()
            key = (lambda texts: texts.astype(str)) if distinct.dtype == object else None
            cuts, levels = None, list(dict.fromkeys(map(_text, distinct.sort_values(key=key))))
        levels += [MISSING] * (len(known) < len(values))
        if not 2 <= len(levels) <= _MOST_LEVELS:
            raise DataError(
                f"{column!r} has {len(levels):,} different values, and subgroups need from 2 to "
                f"{_MOST_LEVELS}. Set by to another column, or pool its values."
            )
        return cls(column, cuts, levels)

    def labels(self, data: Dataset) -> Array:
        values = _values(data, self.column)
        labels, known = np.full(len(values), MISSING, object), values.notna().to_numpy()
        if self.cuts is None:
            labels[known] = [_text(value) for value in values[known]]
        else:
            labels[known] = np.array(self.levels)[self.cuts.searchsorted(values[known])]
        return labels


def _values(data: Dataset, column: Any) -> pd.Series:
    if (values := data.column(column)) is None:
        raise DataError(
            f"The test rows have no column {column!r}. Give it in both tables, and by its name."
        )
    return values


def _text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value.date() if value == value.normalize() else value)
    return plain(value, 6).replace(",", "") if isinstance(value, float) else str(value)


def _ranges(cuts: pd.Index) -> list[str]:
    texts = list(map(_text, cuts))
    between = [f"over {texts[0]} to {texts[1]}"] if len(texts) > 1 else []
    return [f"up to {texts[0]}", *between, f"over {texts[-1]}"]
