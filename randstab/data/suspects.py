"""Columns and rows that would flatter a model."""

import re
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.features import fingerprints

_ID_NAME = re.compile(r"(?i:^(?:index|row|no\.?|nr)$|(?:^|[\W_])id$)|[a-z]I[Dd]$")


def suspect_columns(features: Mapping[str, Array], data: Dataset) -> list[str]:
    notes, drop = [], "If so, name it in drop (data.drop)"
    innocent = _plain_measurements(data)
    for name, column in features.items():
        if name in innocent and not _ID_NAME.search(name):
            continue
        if _looks_like_an_id(name, column):
            notes.append(f"The column {name!r} looks like an id. {drop}, id or group.")
        elif _copies(column, data):
            notes.append(f"The column {name!r} seems to copy the target. {drop}.")
    return notes


def _plain_measurements(data: Dataset) -> set[str]:
    """Columns that some rows clear all at once: fractional, varied, and far from the target."""
    rows = slice(None, None, 1 + len(data) // 100)
    table, y = data.X.iloc[rows].select_dtypes(float), data.targets[rows, None]
    x = table.to_numpy()
    with warnings.catch_warnings(action="ignore"):  # a column may be empty or constant there
        y = np.where(np.isnan(x), np.nan, y)
        dx, dy = x - np.nanmean(x, 0), y - np.nanmean(y, 0)
        far = np.nansum(dx * dy, 0) ** 2 < 0.8 * np.nansum(dx**2, 0) * np.nansum(dy**2, 0)
    varied = (np.diff(np.sort(x, 0), axis=0) > 0).sum(0) >= 2 * max(data.coding.n_outputs, 2)
    return set(table.columns[far & varied & (x % 1 > 0).any(0)])


def _looks_like_an_id(name: str, column: Array) -> bool:
    if _ID_NAME.search(name):
        return len(pd.factorize(column)[1]) > 10
    if column.dtype.kind != "f" or len(column) < 20 or not (column == column.round()).all():
        return False
    dense = np.ptp(column) < 1.2 * len(column)
    return bool((dense or (np.diff(column) >= 0).all()) and len(pd.unique(column)) == len(column))


def _copies(column: Array, data: Dataset) -> bool:
    known = ~pd.isna(column)
    column, targets = column[known], data.targets[known]
    if len(column) < 10 or targets.min() == targets.max():
        return False
    if column.dtype.kind == "f":
        x, y = column - column.mean(), targets - targets.mean()
        if abs(x @ y) > 0.995 * np.sqrt(x @ x) * np.sqrt(y @ y):
            return True
    if data.classes is None:
        return False
    classes = len(data.classes)
    codes, values = pd.factorize(column)
    if len(values) > min(2 * classes, len(column) / 4):
        return False
    pairs = np.bincount(
        codes * classes + data.coding.positions(targets), None, len(values) * classes
    )
    return bool(pairs.reshape(-1, classes).max(1).sum() >= 0.99 * len(column))


def shared_rows(train: Dataset, test: Dataset) -> list[str]:
    seen, tested = (
        fingerprints(part.X) ^ fingerprints(part.targets[:, None]) for part in (train, test)
    )
    if not (count := np.isin(tested, seen).sum()):
        return []
    return [
        f"{count} of the {len(test)} test rows are also training rows. If they are copies, the "
        "test error is too low: remove them, or set group (data.group)."
    ]
