"""Imputing, encoding and standardising, learned from one set of rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features
from randstab.core.errors import DataError
from randstab.core.features import as_features, like, require_table, take_rows, text_columns
from randstab.runtime.memory import require_memory


class Preprocessor:
    """Numbers: a gap takes the median, then the column gets mean 0 and variance 1. Dates count
    as numbers. Text: one 0/1 column for each category seen, a gap being one more category; a
    category that was not seen is all zeros. Without `impute`, a gap in numbers stays NaN.
    """

    _impute = True

    def __init__(self, X: Features, impute: bool = True) -> None:
        self._impute = impute
        self._template = take_rows(require_table(X), np.empty(0, np.int64))
        self._is_text = text_columns(X)
        numbers, texts = self._split(X)
        self._categories = [pd.Index(np.unique(text)) for text in texts]
        gaps = np.isnan(numbers)
        self._medians = np.zeros(numbers.shape[1])
        if len(numbers) == 0:
            self._means, self._scales = self._medians, self._medians + 1
            return
        known = ~gaps.all(0)
        ordered, count = np.sort(numbers[:, known], axis=0), (~gaps).sum(0)[known]  # NaN sorts last
        middle = np.take_along_axis(ordered, np.array([(count - 1) // 2, count // 2]), axis=0)
        self._medians[known] = middle.mean(0)
        numbers = np.where(gaps, self._medians, numbers)
        self._means, spread = numbers.mean(0), numbers.std(0)
        self._scales = np.where(spread > 1e-14 * np.abs(self._means), spread, 1.0)

    def __call__(self, X: Any) -> Array:
        numbers, texts = self._split(like(as_features(X), self._template, "X"))
        width = numbers.shape[1] + sum(map(len, self._categories))
        require_memory(
            8 * len(numbers) * width,
            f"Encoding {len(numbers):,} rows as {width:,} columns",
            "Drop the text columns with the most categories, such as ids and free text.",
        )
        encoded, start = np.zeros((len(numbers), width)), numbers.shape[1]
        filled = np.where(np.isnan(numbers), self._medians, numbers) if self._impute else numbers
        encoded[:, :start] = (filled - self._means) / self._scales
        for text, categories in zip(texts, self._categories, strict=True):
            places = categories.get_indexer(text)
            encoded[(places >= 0).nonzero()[0], start + places[places >= 0]] = 1.0
            start += len(categories)
        return encoded

    def recipe(self) -> list[dict[str, Any]]:
        """How each encoded column comes from the table, as plain data."""
        frame = isinstance(self._template, pd.DataFrame)
        names = np.array(self._template.columns if frame else range(len(self._is_text)), object)
        numeric = zip(names[~self._is_text], self._medians, self._means, self._scales, strict=True)
        steps = [
            {
                "column": n,
                "if_missing": gap if self._impute else None,
                "subtract": mean,
                "divide_by": scale,
            }
            for n, gap, mean, scale in numeric
        ]
        for name, categories in zip(names[self._is_text], self._categories, strict=True):
            steps += [{"column": name, "one_if_equal_to": category} for category in categories]
        return steps

    def _split(self, X: Features) -> tuple[Array, list[Array]]:
        if sparse.issparse(X):
            X = X.toarray()
        texts = []
        try:
            if isinstance(X, np.ndarray) and not self._is_text.any():
                numbers = X.astype(np.float64)
            else:
                table = pd.DataFrame(X)
                texts = [_as_text(table.iloc[:, n]) for n in np.flatnonzero(self._is_text)]
                numbers = _as_numbers(table.iloc[:, ~self._is_text])
        except (TypeError, ValueError) as error:
            raise DataError(f"A column of numbers holds text here ({error}). Correct it.") from None
        if np.isinf(numbers).any():
            row = np.argwhere(np.isinf(numbers))[0, 0]
            raise DataError(f"X is infinite at row {row}. Correct the value, or drop the row.")
        return numbers, texts


def _as_text(column: pd.Series) -> Array:
    return np.where(column.isna(), "", column.astype(str).to_numpy(object))


def _as_numbers(table: pd.DataFrame) -> Array:
    """Plain columns go as one block: one at a time, thousands of them are slow."""
    plain = np.array([kind == np.float64 for kind in table.dtypes], bool)
    numbers = np.empty(table.shape)
    numbers[:, plain] = table.iloc[:, plain].to_numpy(np.float64)
    for n in np.flatnonzero(~plain):
        numbers[:, n] = _as_number(table.iloc[:, n])
    return numbers


def _as_number(column: pd.Series) -> Array:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(np.float64, na_value=np.nan)
