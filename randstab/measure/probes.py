"""Coefficients and importances in the user's own columns, read off a model's outputs.

That works through any preprocessing, and for any learner.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.features import like, require_table, take_rows, text_columns
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.randomness import generator

_MOST_ROWS, _FEWEST_ROWS, _PROBED_ROWS, _CELLS_AT_ONCE = 200, 10, 10_000, 2**21
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Probes:
    """A *term* is a numeric column, or a level of a category against its first."""

    data: Dataset
    seed: int = 0
    commonest_first: bool = False
    """Of a category's levels, which are otherwise sorted."""

    @cached_property
    def _table(self) -> pd.DataFrame:
        X = require_table(self.data.X)
        return pd.DataFrame(X.toarray() if sparse.issparse(X) else X).reset_index(drop=True)

    @cached_property
    def names(self) -> list[str]:
        named = isinstance(self.data.X, pd.DataFrame)
        return [str(name) if named else f"x{name}" for name in self._table.columns]

    @cached_property
    def is_text(self) -> Array:
        return text_columns(self.data.X)

    @cached_property
    def _values(self) -> list[pd.Series]:
        """For each column, the base row's value and then those to compare with it."""
        values = []
        for number, is_text in enumerate(self.is_text):
            known = self._table.iloc[:, number].dropna().drop_duplicates()
            known = known.sort_values(key=(lambda v: v.astype(str)) if is_text else None)
            if is_text and self.commonest_first:
                counts = self._table.iloc[:, number].value_counts()
                known = known.iloc[np.argsort(-counts[known.tolist()].to_numpy(), kind="stable")]
            known = known if len(known) else self._table.iloc[:1, number]
            values.append(known if is_text and len(known) > 1 else known.iloc[[0, -1]])
        return values

    @cached_property
    def column_of_term(self) -> Rows:
        return np.arange(len(self._values)).repeat([len(values) - 1 for values in self._values])

    @cached_property
    def term_names(self) -> list[str]:
        return [
            f"{name}={value}" if is_text else name
            for name, is_text, values in zip(self.names, self.is_text, self._values, strict=True)
            for value in values.iloc[1:]
        ]

    def _terms(self, table: pd.DataFrame) -> Array:
        """(rows, terms): numbers from their least value, and levels as 0 or 1."""
        parts = []
        for number, values in enumerate(self._values):
            column = table.iloc[:, number]
            if self.is_text[number]:
                parts += [
                    (column == level).to_numpy(float, na_value=0) for level in values.iloc[1:]
                ]
            elif column.dtype.kind in "Mm":
                parts.append(((column - values.iloc[0]) / pd.Timedelta(days=1)).to_numpy(float))
            else:
                parts.append(column.to_numpy(float, na_value=np.nan) - float(values.iloc[0]))
        return np.column_stack(parts)

    @cached_property
    def _all_terms(self) -> Array:
        return self._terms(self._table)

    @cached_property
    def spreads(self) -> Array:
        """The standard deviation of each term."""
        return pd.DataFrame(self._all_terms).std().fillna(0).to_numpy()

    def covariance(self, terms: Rows) -> Array:
        return pd.DataFrame(self._all_terms[:, terms]).cov().fillna(0).to_numpy()

    def _outputs(self, models: ModelStack, table: pd.DataFrame) -> Array:
        """(models, rows, outputs)."""
        X: Features = like(table, self.data.X, "X")
        return models.decision_function(X).reshape(len(models), len(table), -1)

    def _picked(self, sources: list[pd.Series], places: Array) -> pd.DataFrame:
        """Column c takes `sources[c]` at `places[:, c]`, and keeps its type."""
        columns = {n: source.array.take(places[:, n]) for n, source in enumerate(sources)}
        return pd.DataFrame(columns).set_axis(self._table.columns, axis=1)

    def _blocks(self, count: int, rows_each: int) -> Iterator[Rows]:
        size = max(1, _CELLS_AT_ONCE // (rows_each * len(self.names)))
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    def coefficients(self, models: ModelStack, only: Rows | None = None) -> Array:
        """(models, terms, outputs), for one unit of the term, which for a date is a day."""
        columns, parts = self.column_of_term, []
        levels = 1 + np.arange(len(columns)) - np.searchsorted(columns, columns)
        only = np.arange(len(columns)) if only is None else only
        for terms in (only[block] for block in self._blocks(len(only), 1)):
            places = np.zeros((1 + len(terms), len(self.names)), np.int64)
            places[1 + np.arange(len(terms)), columns[terms]] = levels[terms]
            outputs = self._outputs(models, self._picked(self._values, places))
            parts.append(_without_rounding(outputs[:, 1:] - outputs[:, :1], outputs))
        spans = np.nan_to_num(self._all_terms[:, only]).max(0)
        return np.concatenate(parts, axis=1) / np.where(spans > 0, spans, 1)[:, None]

    def is_linear(self, model: Model) -> bool:
        """Whether its coefficients give its outputs on the rows, and between them."""
        stack = ModelList(self.data, [model])
        rng = generator(self.seed, "linearity")
        own = np.tile(self._sample[:, None], len(self.names))
        places = np.vstack([own, rng.integers(len(self._table), size=own.shape)])
        table = self._picked([column for _, column in self._table.items()], places)
        # A gap says nothing of linearity, so it takes the base row's value.
        table = table.fillna(
            dict(zip(table.columns, (v.iloc[0] for v in self._values), strict=True))
        )
        outputs = self._outputs(stack, table)[0]
        rest = outputs - np.nan_to_num(self._terms(table)) @ self.coefficients(stack)[0]
        return bool(np.ptp(rest, axis=0).max() <= 1e-5 * np.abs(outputs).max())

    @cached_property
    def _sample(self) -> Rows:
        count = probed_rows(len(self.names)) // len(self.names)
        return generator(self.seed, "probes").permutation(len(self._table))[:count]

    def importances(self, models: ModelStack) -> Array:
        """(models, columns): the mean change in the outputs when a column is shuffled."""
        rows, parts = self._sample, []
        sources = [column for _, column in self._table.items()]
        others = np.resize(generator(self.seed, "shuffle").permutation(len(self._table)), len(rows))
        before = self._outputs(models, take_rows(self._table, rows))
        for columns in self._blocks(
            len(self.names), len(rows) * (1 + len(models) // len(self.names))
        ):
            places = np.tile(rows[:, None], (len(columns), 1, len(self.names)))
            places[np.arange(len(columns)), :, columns] = others
            after = self._outputs(
                models, self._picked(sources, places.reshape(-1, len(self.names)))
            )
            changes = after.reshape(len(models), len(columns), *before.shape[1:]) - before[:, None]
            parts.append(_without_rounding(np.abs(changes).max(3).mean(2), before))
        return np.concatenate(parts, axis=1)


def probed_rows(columns: int) -> int:
    """The most that a model predicts for its importances."""
    return columns * int(np.clip(_PROBED_ROWS // columns, _FEWEST_ROWS, _MOST_ROWS))


def _without_rounding(values: Array, outputs: Any) -> Array:
    """A failed fit's NaN stays."""
    largest = np.fmax.reduce(np.abs(outputs), axis=None)
    return np.where(np.abs(values) <= _ROUNDING * largest, 0.0, values)
