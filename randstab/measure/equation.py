"""A linear model's equation in the table's own units, read off its outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import like
from randstab.measure.probes import Probes


@dataclass(frozen=True, eq=False)
class EquationProbes(Probes):
    """Its terms are an intercept, each column that varies, and each column's gaps.

    A number that is missing counts as 0, beside its gap's term.
    """

    commonest_first: bool = True

    @cached_property
    def _varying(self) -> Rows:
        differs = [values.iloc[0] != values.iloc[-1] for values in self._values]
        known = self._table.notna().any().to_numpy()
        return np.flatnonzero(
            (known & pd.array(differs, "boolean").fillna(False))[self.column_of_term]
        )

    @cached_property
    def _with_gaps(self) -> Rows:
        gaps = self._table.isna()
        return np.flatnonzero(gaps.any() & ~gaps.all())

    @cached_property
    def _origins(self) -> Array:
        """Of each column: the value of a number in the base row. A date stays counted from it."""
        kinds = (values.dtype.kind for values in self._values)
        is_number = [kind not in "Mm" for kind in kinds] & ~self.is_text
        firsts = (values.iloc[0] for values in self._values)
        pairs = zip(firsts, is_number, strict=True)
        return np.array([float(v) if number and pd.notna(v) else 0.0 for v, number in pairs])

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Each one's name, its column, and how many rows it is not 0 in."""
        names = []
        for term in self._varying:
            name, column = self.term_names[term], self.column_of_term[term]
            first = self._values[column].iloc[0]
            is_time = self._values[column].dtype.kind in "Mm"
            timed = f"(days of {name} since {first})"
            names.append(f"[{name}]" if self.is_text[column] else timed if is_time else name)
        columns = [*self.column_of_term[self._varying], *self._with_gaps]
        return pd.DataFrame(
            {
                "term": [
                    "intercept",
                    *names,
                    *(f"[{self.names[n]} missing]" for n in self._with_gaps),
                ],
                "column": ["", *(self.names[n] for n in columns)],
                "is_level": [
                    False,
                    *self.is_text[columns[: len(names)]],
                    *[False] * len(self._with_gaps),
                ],
                "rows": np.count_nonzero(self.design, axis=0),
            }
        )

    @cached_property
    def design(self) -> Array:
        """(rows, terms), for the table's own rows."""
        values = self._all_terms + self._origins[self.column_of_term]
        gaps = self._table.iloc[:, self._with_gaps].isna()
        return np.column_stack(
            [np.ones(len(values)), np.nan_to_num(values[:, self._varying]), gaps]
        )

    @cached_property
    def rows(self) -> Features:
        """The base row, and then one for each other term."""
        columns, sources = self.column_of_term, list(self._values)
        levels = 1 + np.arange(len(columns)) - np.searchsorted(columns, columns)
        places = np.zeros((len(self.terms), len(self.names)), np.int64)
        places[1 + np.arange(len(self._varying)), columns[self._varying]] = levels[self._varying]
        for row, number in enumerate(self._with_gaps, start=1 + len(self._varying)):
            column = self._table.iloc[:, number]
            places[row, number] = len(sources[number])
            sources[number] = pd.concat([sources[number], column[column.isna()].iloc[:1]])
        return like(self._picked(sources, places), self.data.X, "X")

    def read(self, outputs: Array) -> Array:
        """(..., terms, outputs): the coefficients, from the outputs on `rows`."""
        found = outputs - outputs[..., :1, :]
        count, columns = len(self._varying), self.column_of_term[self._varying]
        slopes, gaps = found[..., 1 : 1 + count, :], found[..., 1 + count :, :]
        slopes /= np.nan_to_num(self._all_terms[:, self._varying]).max(0)[:, None]
        at_base = slopes * self._origins[columns][:, None]
        gaps += (self._with_gaps[:, None] == columns) @ at_base
        found[..., 0, :] = outputs[..., 0, :] - at_base.sum(-2)
        return found
