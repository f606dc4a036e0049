"""Rows that were copied, told apart from rows that are equal by chance.

A copy on the other side of a split lets a model recall the answer. But in a table of a few coded
columns, many different people have equal rows, and those are independent draws like any other.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import fingerprints, flattened, take_rows

_FALSE_COPIES = 0.1
"""Of the rows that are taken for copies, the most that chance may be expected to explain."""
_COLUMNS_SCREENED = 16


def first_copies(X: Features, targets: Array) -> Rows:
    """For each row, the position of the first row that it is a copy of, or else its own."""
    X, first = flattened(X), np.arange(len(targets))
    rows = _with_an_equal(X)
    if len(rows) == 0:
        return first
    table = pd.DataFrame({"pattern": fingerprints(take_rows(X, rows)), "target": targets[rows]})
    repeated = table.duplicated(keep=False).to_numpy()
    # Copies agree on the target. Where equal rows often do not, the columns are merely coarse.
    if (table.groupby("pattern")["target"].transform("nunique")[repeated] > 1).mean() > 0.5:
        return first
    rows, table = rows[repeated], table[repeated]
    copied = _equals_by_chance(X, targets, rows) <= _FALSE_COPIES * len(rows) / len(targets)
    originals = table.assign(row=rows).groupby(["pattern", "target"])["row"].transform("first")
    first[rows[copied]] = originals.to_numpy()[copied]
    return first


def _with_an_equal(X: Features) -> Rows:
    """The rows whose features another row has too. A few columns clear most tables at once."""
    rows = np.arange(X.shape[0])
    few = slice(None, None, -(-X.shape[1] // _COLUMNS_SCREENED))
    for columns in (few, slice(None)):
        part = X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]
        prints = pd.Series(fingerprints(take_rows(part, rows)))
        rows = rows[prints.duplicated(keep=False).to_numpy()]
        if len(rows) == 0:
            break
    return rows


def _equals_by_chance(X: Features, targets: Array, rows: Rows) -> Array:
    """How many other rows would equal each of these, if the columns were independent."""
    others = len(targets) - 1
    expected = _others_alike(targets)[rows] * 1.0
    X = X.tocsc() if sparse.issparse(X) else X
    for number in range(X.shape[1]):
        column = X.iloc[:, number] if isinstance(X, pd.DataFrame) else X[:, number]
        column = column.toarray()[:, 0] if sparse.issparse(column) else column
        expected *= _others_alike(column)[rows] / others
        if expected.max(initial=0) < _FALSE_COPIES / len(targets):
            break
    return expected


def _others_alike(column: Array) -> Array:
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    return np.bincount(codes)[codes] - 1
