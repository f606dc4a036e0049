"""Columns and rows that would flatter a model."""

import re

import numpy as np
import pandas as pd

from randstab.core.dataset import Dataset
from randstab.core.features import fingerprints

_ID_NAME = re.compile(r"(?i:^(?:index|row|no\.?|nr)$|(?:^|[\W_])id$)|[a-z]I[Dd]$")


def suspect_columns(data: Dataset) -> list[str]:
    notes, drop = [], "If so, name it in drop (data.drop)"
    for name, column in data.X.items():
        if _looks_like_an_id(name, column):
            notes.append(f"The column {name!r} looks like an id. {drop}, id or group.")
        elif _copies(column, data):
            notes.append(f"The column {name!r} seems to copy the target. {drop}.")
    return notes


def _looks_like_an_id(name: str, column: pd.Series) -> bool:
    if _ID_NAME.search(name):
        return column.nunique() > 10
    if column.dtype.kind != "f" or len(column) < 20 or not (column == column.round()).all():
        return False
    dense = np.ptp(column.to_numpy()) < 1.2 * len(column)
    return bool((dense or column.is_monotonic_increasing) and column.is_unique)


def _copies(column: pd.Series, data: Dataset) -> bool:
    known = column.notna().to_numpy()
    column, targets = column[known], data.targets[known]
    if len(column) < 10 or np.ptp(targets) == 0:
        return False
    if (
        column.dtype.kind == "f"
        and column.std() > 0
        and abs(np.corrcoef(column, targets)[0, 1]) > 0.995
    ):
        return True
    codes, values = pd.factorize(column)
    if data.classes is None or len(values) > min(2 * len(data.classes), len(column) / 4):
        return False
    return bool(pd.crosstab(codes, targets).max(axis=1).sum() >= 0.99 * len(column))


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
