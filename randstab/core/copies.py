"""Rows that were copied, told apart from rows that are equal by chance.

A copy on the other side of a split lets a model recall the answer. But in a table of a few coded
columns, many different people have equal rows, and those are independent draws like any other.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import fingerprints, flattened, take_rows
from randstab.core.randomness import MIX_VALUE, mix

_FALSE_COPIES = 0.1
"""Of the rows that are taken for copies, the most that chance may be expected to explain."""
_COLUMNS_SCREENED = 16


def first_copies(X: Features, targets: Array) -> Rows:
    """For each row, the position of the first row that it is a copy of, or else its own."""
    X = flattened(X)
    first = np.arange(len(targets))
    rows = _with_an_equal(X)
    if len(rows) == 0:
        return first
    table = pd.DataFrame({"pattern": fingerprints(take_rows(X, rows)), "target": targets[rows]})
    repeated = table.duplicated(keep=False).to_numpy()
    # Copies agree on the target. Where equal rows often do not, the columns are merely coarse.
    if (table.groupby("pattern")["target"].transform("nunique")[repeated] > 1).mean() > 0.5:
        return first
    rows, table = rows[repeated], table[repeated]
    alike = table.assign(row=rows).groupby(["pattern", "target"])["row"]
    copied = _are_beyond_chance(X, targets, rows, alike.transform("size").to_numpy())
    first[rows[copied]] = alike.transform("first").to_numpy()[copied]
    return first


def _with_an_equal(X: Features) -> Rows:
    """The rows whose features another row has too."""
    rows = np.arange(X.shape[0])
    if not sparse.issparse(X):  # a quick hash of a few columns of floats clears most tables
        few = pd.DataFrame(X).iloc[:, :: -(-X.shape[1] // _COLUMNS_SCREENED)]
        hashes = np.zeros(len(rows), np.uint64)
        for _, column in few.select_dtypes(np.float64).items():
            hashes = (hashes ^ column.to_numpy().view(np.uint64)) * np.uint64(MIX_VALUE)
            hashes ^= hashes >> np.uint64(32)
        ordered = np.sort(hashes)
        rows = rows[np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])]
    if len(rows) == 0:
        return rows
    return rows[pd.Index(fingerprints(take_rows(X, rows))).duplicated(keep=False)]


def _are_beyond_chance(X: Features, targets: Array, rows: Rows, sizes: Array) -> Array:
    """Whether chance fails to explain that each of these rows stands `sizes` times in the table."""
    total = len(targets)
    expected = _times_seen(targets)[rows] - 1.0  # equal rows, if the columns were independent
    has_own_value = np.zeros(len(rows), bool)
    for codes in _coded_columns(X):
        times = _times_seen(codes)[rows]
        expected *= (times - 1) / (total - 1)
        has_own_value |= times == sizes
        if has_own_value.all() and expected.max(initial=0) < _FALSE_COPIES / total:
            break
    unlikely = expected <= _FALSE_COPIES * len(rows) / total
    # Related columns make equal rows likelier than that, but then also nearly equal ones.
    if (unlikely & ~has_own_value).any() and _near_misses(X) >= (1 / sizes).sum():
        return unlikely & has_own_value
    return unlikely


def _near_misses(X: Features) -> int:
    """How many distinct rows differ from another in just one column."""
    hashes = np.zeros(X.shape[0], np.int64)
    for number, codes in enumerate(_coded_columns(X)):
        hashes ^= mix(codes, number)
    distinct = np.flatnonzero(~pd.Series(hashes).duplicated())
    near = np.zeros(len(distinct), bool)
    for number, codes in enumerate(_coded_columns(X)):
        near |= pd.Series((hashes ^ mix(codes, number))[distinct]).duplicated(keep=False).to_numpy()
    return int(near.sum())


def _coded_columns(X: Features) -> Iterator[Array]:
    X = X.tocsc() if sparse.issparse(X) else X
    for number in range(X.shape[1]):
        column = X.iloc[:, number] if isinstance(X, pd.DataFrame) else X[:, number]
        column = column.toarray()[:, 0] if sparse.issparse(column) else column
        yield pd.factorize(column, use_na_sentinel=False)[0]


def _times_seen(values: Array) -> Array:
    codes = pd.factorize(values)[0]
    return np.bincount(codes)[codes]
