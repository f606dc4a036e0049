"""The three forms that features take: array, DataFrame and sparse matrix."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features, Rows
from randstab.core.errors import DataError, listing
from randstab.core.inputs import from_tensor, holds_inputs, packed

FLATTEN = "Flatten the rows with X.reshape(len(X), -1), or use rs.TorchModule."
_PREPROCESS = "wrap the learner in rs.Preprocessed (data.preprocess=refit), which prepares columns"


def as_features(X: Any, *, copy: bool = False) -> Features:
    if isinstance(X, pd.Series):
        X = X.to_frame()
    elif holds_inputs(X):
        X = packed(X)[0]
    if isinstance(X, pd.DataFrame):
        return X.copy() if copy else X
    if sparse.issparse(X):
        return sparse.csr_matrix(X, copy=copy)
    try:
        X = np.array(from_tensor(X), order="C", copy=copy or None)
    except ValueError:
        raise DataError(
            "The rows of X differ in length. Give every row each column; pad sequences."
        ) from None
    if X.ndim == 1 and len(X) and isinstance(X[0], str):  # a document for each row
        return X[:, None]
    if X.ndim < 2:
        raise DataError(
            f"X must be a table of rows and columns, but its shape is {X.shape}. "
            "For one column use X.reshape(-1, 1)."
        )
    return X


def require_table(X: Features) -> Features:
    if X.ndim > 2:
        raise DataError(
            f"Each row of X is an array of shape {X.shape[1:]}, but this learner takes a table. "
            + FLATTEN
        )
    return X


def take_rows(X: Features, rows: Rows | slice) -> Features:
    if isinstance(X, np.ndarray) and not isinstance(rows, slice):
        return X.take(rows, axis=0)  # several times quicker than indexing
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def join_rows(parts: Sequence[Features]) -> Features:
    if isinstance(parts[0], pd.DataFrame):
        return pd.concat(_with_shared_categories(parts))
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts)


def like(X: Any, template: Features, name: str) -> Features:
    """`X` in the form and column order of the training features."""
    if type(X) is type(template) is np.ndarray and X.shape[1:] == template.shape[1:]:
        return X
    X = as_features(X)
    if isinstance(X, pd.DataFrame) and isinstance(template, pd.DataFrame):
        if not X.columns.equals(template.columns):
            if missing := [column for column in template.columns if column not in X.columns]:
                raise DataError(f"{name} lacks the training column {missing[0]!r}. Add it.")
            X = X[template.columns]
        return _with_shared_categories([template, X])[1]
    if max(X.ndim, template.ndim) > 2:
        _require_shape(X, template.shape[1:], name)
    if X.shape[1] != template.shape[1]:
        raise DataError(
            f"{name} has {X.shape[1]} columns, but the training rows have {template.shape[1]}. "
            "Give both the same columns."
        )
    if sparse.issparse(template):
        return sparse.csr_matrix(X)
    X = X.toarray() if sparse.issparse(X) else X
    if isinstance(template, pd.DataFrame):
        return like(pd.DataFrame(X, columns=template.columns).infer_objects(), template, name)
    return np.asarray(X)


def _with_shared_categories(tables: Sequence[pd.DataFrame]) -> Sequence[pd.DataFrame]:
    """Each categorical column of the first keeps its codes in all. New values get further codes."""
    kinds = {}
    for name, kind in tables[0].dtypes.items():
        if isinstance(kind, pd.CategoricalDtype):
            columns = [table[name] for table in tables[1:]]
            listed = (getattr(column.dtype, "categories", None) for column in columns)
            if not all(kind.categories.equals(categories) for categories in listed):
                used = pd.concat([column.astype(object) for column in columns]).dropna().unique()
                new = [value for value in used if value not in kind.categories]
                kinds[name] = pd.CategoricalDtype([*kind.categories, *new], kind.ordered)
    # By way of object, since pandas takes the same categories in another order for the same type.
    plain = dict.fromkeys(kinds, object)
    return [table.astype(plain).astype(kinds) for table in tables] if kinds else tables


def text_columns(X: Features) -> Array:
    if not isinstance(X, pd.DataFrame) and X.dtype.kind in "biuf":
        return np.zeros(X.shape[1], bool)
    return np.array([kind.kind not in "biufMm" for kind in pd.DataFrame(X).infer_objects().dtypes])


def require_columns(given: Sequence[Any], wanted: Sequence[Any], name: str) -> None:
    lacking, extra = (
        [repr(c) for c in one if c not in other]
        for one, other in ((wanted, set(given)), (given, set(wanted)))
    )
    faults = [
        f"{verb} {listing(names)}"
        for verb, names in (("lacks", lacking), ("also has", extra))
        if names
    ]
    if faults:
        raise DataError(
            f"{name} differs from the training columns: it {', and '.join(faults)}. Rename, add or "
            "remove those."
        )


def as_numbers(X: Any, columns: int | None = None, *, gaps: bool = False) -> Array:
    """A dense, finite float64 table, for the learners that take numbers as given.

    With `gaps` it may hold NaN.
    """
    X = require_table(as_features(X))
    if columns is not None and X.shape[1] != columns:
        raise DataError(
            f"X has {X.shape[1]} columns, but the model was fitted on {columns}. "
            "Give it the training columns."
        )
    try:
        numbers = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"X is not all numbers ({error}). Encode it, or {_PREPROCESS}.") from None
    if (unusable := np.isinf(numbers) if gaps else ~np.isfinite(numbers)).any():
        row, column = np.argwhere(unusable)[0]
        name = X.columns[column] if isinstance(X, pd.DataFrame) else int(column)
        cell = f"at row {row}, column {name!r}"
        if np.isnan(numbers[row, column]):
            raise DataError(f"X is missing (NaN) {cell}. Fill it in, or {_PREPROCESS}.")
        raise DataError(f"X is infinite {cell}. Correct the value, or drop the row.")
    return numbers


def as_shaped_numbers(X: Any, shape: tuple[int, ...]) -> Array:
    """As `as_numbers`, for a learner whose rows may be images or sequences of this shape."""
    X = as_features(X)
    if len(shape) == 1 and X.ndim == 2:
        return as_numbers(X, shape[0])
    _require_shape(X, shape, "X")
    return as_numbers(flattened(X)).reshape(X.shape)


def _require_shape(X: Features, shape: tuple[int, ...], name: str) -> None:
    if X.shape[1:] != shape:
        raise DataError(
            f"Each row of {name} has the shape {X.shape[1:]}, but the training rows have {shape}. "
            "Give both the same shape."
        )


def flattened(X: Features) -> Features:
    return X.reshape(len(X), math.prod(X.shape[1:])) if X.ndim > 2 else X


def fingerprints(X: Features) -> Array:
    """One 64-bit hash for each row."""
    X = flattened(X)
    if sparse.issparse(X):
        X = X @ np.random.default_rng(0).standard_normal((X.shape[1], 2))
    return pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()


def share_found_in(X: Features, other: Features) -> float:
    return float(np.isin(fingerprints(X), fingerprints(other)).mean())
