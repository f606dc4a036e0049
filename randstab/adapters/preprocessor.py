"""Imputing, encoding and standardising, learned from one set of rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.adapters.steps import statistics
from randstab.adapters.steps.categories import Categories
from randstab.adapters.steps.plan import Column, Plan
from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.core.features import as_features, like, require_table, take_rows, text_columns
from randstab.runtime.memory import require_memory


class CodedColumns:
    """A table as one array of numbers. A date is its seconds, and a text its number among the
    column's texts, or -1. Nothing is learned here, so every refit on these rows can share it.
    """

    def __init__(self, X: Features) -> None:
        self.template = take_rows(require_table(X), np.empty(0, np.int64))
        self.is_text = text_columns(X)
        self.texts = {
            int(n): pd.Index(np.unique(_as_text(pd.DataFrame(X).iloc[:, n])))
            for n in np.flatnonzero(self.is_text)
        }

    @property
    def names(self) -> list[Any]:
        is_frame = isinstance(self.template, pd.DataFrame)
        return list(self.template.columns if is_frame else range(len(self.is_text)))

    def __call__(self, X: Any) -> Array:
        X = like(as_features(X), self.template, "X")
        if sparse.issparse(X):
            X = X.toarray()
        try:
            coded = self._of_table(pd.DataFrame(X)) if self._is_mixed(X) else np.array(X, float)
        except (TypeError, ValueError) as error:
            raise DataError(f"A column of numbers holds text here ({error}). Correct it.") from None
        if np.isinf(coded).any():
            row = np.argwhere(np.isinf(coded))[0, 0]
            raise DataError(f"X is infinite at row {row}. Correct the value, or drop the row.")
        return coded

    def _is_mixed(self, X: Features) -> bool:
        is_frame = isinstance(X, pd.DataFrame)
        return bool(self.texts) or (is_frame and set(X.dtypes) != {np.dtype(float)})

    def _of_table(self, table: pd.DataFrame) -> Array:
        # Plain columns go as one block: one at a time, thousands of them are slow.
        plain = np.array([kind == np.float64 for kind in table.dtypes], bool) & ~self.is_text
        coded = np.empty(table.shape)
        coded[:, plain] = table.iloc[:, plain].to_numpy(np.float64)
        for n in np.flatnonzero(~plain).tolist():
            column = table.iloc[:, n]
            is_text = n in self.texts
            coded[:, n] = (
                self.texts[n].get_indexer(_as_text(column)) if is_text else _as_number(column)
            )
        return coded


@dataclass(frozen=True)
class Wanted:
    """What a learner is to be given."""

    impute: bool = True
    names: bool = False
    """A DataFrame, since the learner refers to its columns by name."""
    categories: bool = False
    """Text as pandas categories, since the learner takes them as they are."""


class Preprocessor:
    """Numbers: a gap takes the median, then the column gets mean 0 and variance 1. Text: one 0/1
    column for each category seen, a gap being one more; a category that was not seen is all zeros.

    Every column keeps its place, so that a learner's settings by position still apply. A text's
    first category stands there, and its others come after the table's last column.
    """

    def __init__(self, columns: CodedColumns, coded: Array, wanted: Wanted) -> None:
        self.columns, self.wanted = columns, wanted
        self._seen = {n: np.unique(coded[:, n]) for n in columns.texts if len(coded)}
        self._medians = _medians(coded)
        self._means, self._scales = np.zeros(coded.shape[1]), np.ones(coded.shape[1])
        if len(coded):
            filled = np.where(np.isnan(coded), self._medians, coded)
            self._means, spread = filled.mean(0), filled.std(0)
            self._scales = np.where(_is_constant(spread**2, self._means), 1.0, spread)

    @classmethod
    def of(cls, X: Features, wanted: Wanted = Wanted()) -> "Preprocessor":
        columns = CodedColumns(X)
        return cls(columns, columns(X), wanted)

    def __call__(self, X: Any) -> Features:
        return self.of_coded(self.columns(X))

    def of_coded(self, coded: Array) -> Features:
        further = self._further_categories()
        width = coded.shape[1] + len(further)
        require_memory(
            8 * len(coded) * width,
            f"Encoding {len(coded):,} rows as {width:,} columns",
            "Drop the text columns with the most categories, such as ids and free text.",
        )
        filled = np.where(np.isnan(coded), self._medians, coded) if self.wanted.impute else coded
        encoded = np.empty((len(coded), width))
        encoded[:, : coded.shape[1]] = (filled - self._means) / self._scales
        for n, codes in self._seen.items():
            encoded[:, n] = coded[:, n] == codes[0]
        for place, (n, code) in enumerate(further, start=coded.shape[1]):
            encoded[:, place] = coded[:, n] == code
        return self._named(encoded, coded) if self.wanted.names else encoded

    @property
    def keys(self) -> list[str]:
        """A name for each encoded column, which every sample's transform gives it."""
        texts = self.columns.texts
        first = {n: f"={texts[n][int(codes[0])]}" for n, codes in self._seen.items()}
        further = [f"{n:07}={texts[n][code]}" for n, code in self._further_categories()]
        return [f"{n:07}{first.get(n, '')}" for n in range(len(self._means))] + further

    def _further_categories(self) -> list[tuple[int, int]]:
        """The column and the code behind each column that is added."""
        if self.wanted.categories:
            return []
        return [(n, int(code)) for n, codes in self._seen.items() for code in codes[1:]]

    def _named(self, encoded: Array, coded: Array) -> pd.DataFrame:
        names = self.columns.names
        added = [f"{names[n]}_category_{code}" for n, code in self._further_categories()]
        table = pd.DataFrame(encoded, columns=[*names, *added])
        for n, codes in self._seen.items() if self.wanted.categories else ():
            texts = self.columns.texts[n][codes.astype(int)]
            places = pd.Index(codes).get_indexer(coded[:, n])
            table[names[n]] = pd.Categorical.from_codes(places, texts)
        return table

    def recipe(self) -> list[dict[str, Any]]:
        """How each encoded column comes from the table, as plain data."""
        names, texts = self.columns.names, self.columns.texts

        def category(n: int, code: int) -> dict[str, Any]:
            return {"column": names[n], "one_if_equal_to": texts[n][code]}

        def number(n: int) -> dict[str, Any]:
            return {
                "column": names[n],
                "if_missing": self._medians[n] if self.wanted.impute else None,
                "subtract": self._means[n],
                "divide_by": self._scales[n],
            }

        in_place = [
            category(n, int(self._seen[n][0])) if n in self._seen else number(n)
            for n in range(len(names))
        ]
        return in_place + [category(*one) for one in self._further_categories()]


def own_plan(data: Dataset, columns: CodedColumns, impute: bool) -> Plan:
    """What a Preprocessor does, for many samples at once."""
    plan = Plan(data)
    about = [Column(f"{n:07}") for n in range(len(columns.is_text))]
    in_place = plan.add(lambda X, table: columns(X), about)
    numbers, further = in_place[~columns.is_text], []
    plan.stages += [
        partial(statistics.fill, statistics.medians, numbers, True),
        partial(statistics.standardise, numbers, True, True, _is_constant),
    ]
    if impute:
        plan.mark(numbers, filled=True)
    else:  # the scales are still those of the filled columns
        plan.stages.append(partial(_leave_gaps, numbers))
    for n, texts in columns.texts.items():
        categories = Categories(n, np.arange(len(texts)) * 1.0, texts.tolist())
        in_place[n], *others = categories.one_hot(plan)
        further += others
    plan.output = np.array([*in_place, *further])
    return plan


def _leave_gaps(columns: Rows, learning: statistics.Learning) -> None:
    learning.maps.fills[:, columns] = np.nan


def _is_constant(variance: Array, mean: Array, rows: Array | None = None) -> Array:
    return ~(np.sqrt(variance) > 1e-14 * np.abs(mean))


def _medians(numbers: Array) -> Array:
    """0 for a column of gaps. It is several times quicker than np.nanmedian."""
    count = (~np.isnan(numbers)).sum(0)
    medians, known = np.zeros(numbers.shape[1]), count > 0
    middle = np.array([(count[known] - 1) // 2, count[known] // 2])
    ordered = np.sort(numbers[:, known], axis=0)  # NaN sorts last
    medians[known] = np.take_along_axis(ordered, middle, axis=0).mean(0)
    return medians


def _as_text(column: pd.Series) -> Array:
    return np.where(column.isna(), "", column.astype(str).to_numpy(object))


def _as_number(column: pd.Series) -> Array:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(np.float64, na_value=np.nan)
