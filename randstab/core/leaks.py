"""Columns that would flatter a model: ids, copies of the target, follow-up times and weights."""

import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.randomness import generator

_ID = re.compile(
    r"(?i:^(?:index|row|no\.?|nr|pid|mrn|uuid|rownames)$|(?:^|[\W_])id$"
    r"|^(?:patient|subject|participant|respondent|record)(?:[\W_]?(?:no\.?|nr|number|id))?$)"
    r"|[a-z]I[Dd]$"
)
_FOLLOW_UP = re.compile(
    r"(?i)^(?:fu|os|pfs|dfs|rfs|surv|survival|follow.?up)?[\W_]?time$|^time[\W_]to[\W_]"
    r"|^(?:fu|os|pfs|dfs|rfs|surv|survival|follow.?up)[\W_]?(?:days|weeks|months|years)$"
)
_STATUS = re.compile(r"(?i)^(?:\w+[\W_])?(?:status|event|death|dead|died|cens|censor|censored)$")
_WEIGHT = re.compile(r"(?i)^(?:sample|sampling|survey|case)[\W_]?weights?$")
_FEWEST_ROWS = 20
_ROWS_SCREENED = 100
_SURE = 3.3
"""Standard errors: one false alarm in a thousand, or in a hundred with a few events."""


def first_leak(
    X: pd.DataFrame, targets: Array, coding: Coding, target_name: Any, keep: Collection[Any]
) -> str | None:
    """Why this table cannot be measured honestly, as an error message. It has a row a unit."""
    for name, fault in _faults(X, targets, coding, str(target_name)):
        if name not in keep:
            return (
                f"The column {name!r} {fault} If it is a true predictor, known at the time of "
                "prediction, name it in keep (data.keep)."
            )
    return None


def is_named_like_an_id(name: Any) -> bool:
    return bool(_ID.search(str(name)))


def _faults(
    X: pd.DataFrame, targets: Array, coding: Coding, target_name: str
) -> Iterator[tuple[Any, str]]:
    leave_out = "Leave it out (data.drop)."
    other_half = _STATUS if _FOLLOW_UP.search(target_name) else None
    if coding.binary and _STATUS.search(target_name):
        other_half = _FOLLOW_UP
    for name in X.columns.tolist():
        if _WEIGHT.search(str(name)):
            yield name, f"looks like weights of the rows, which are not supported. {leave_out}"
        if other_half is not None and other_half.search(str(name)):
            yield (
                name,
                f"and the target {target_name!r} look like a survival outcome, which is not "
                "supported. Predict the event by a fixed time for the rows followed that long, "
                "with neither column as a predictor.",
            )
    if len(X) < _FEWEST_ROWS or targets.min() == targets.max():
        return
    for number in np.flatnonzero(~_are_plainly_innocent(X, targets, coding)):
        name, column = X.columns[number], X.iloc[:, number]
        if _looks_like_an_id(column) and _orders_the_target(column, coding.columns(targets)):
            yield (
                name,
                "looks like an id, and gives the target away. Leave it out of the predictors: "
                "give it as the ids (data.id), which keeps rows of one id together.",
            )
        elif _copies(column, targets, coding, X.shape[1]):
            yield (
                name,
                f"gives the target away, as a copy of it or a patient's name would. {leave_out} "
                "If it marks rows that belong together, give it as the groups (data.group).",
            )


def _are_plainly_innocent(X: pd.DataFrame, targets: Array, coding: Coding) -> Array:
    """Columns that a few rows clear all at once, which keeps a wide table quick."""
    rows = _rows_to_screen(targets, coding)
    table, y = X.iloc[rows], targets[rows]
    is_number = np.array([kind.kind in "biuf" for kind in X.dtypes.tolist()])
    x = np.empty(table.shape)
    x[:, is_number] = table.iloc[:, is_number].to_numpy(float, na_value=np.nan)
    for number in np.flatnonzero(~is_number):
        x[:, number] = pd.factorize(table.iloc[:, number])[0]
    with warnings.catch_warnings(action="ignore"):  # a column may be empty or constant there
        dx = x - np.nanmean(x, 0)
        dy = np.where(np.isnan(x), np.nan, y[:, None])
        dy -= np.nanmean(dy, 0)
        far = np.nansum(dx * dy, 0) ** 2 < 0.5 * np.nansum(dx**2, 0) * np.nansum(dy**2, 0)
        order = np.argsort(x, axis=0, kind="stable")
        tied = np.diff(np.take_along_axis(x, order, axis=0), axis=0) == 0
        fractional = (x % 1 > 0).any(0)
    steps = np.diff(y[order], axis=0)
    far &= np.minimum((steps > 0).sum(0), (steps < 0).sum(0)) > 0.05 * (steps != 0).sum(0)
    disagreeing = (tied & (steps != 0)).sum(0) > 0.1 * tied.sum(0)
    varied = (~tied).sum(0) > len(y) / 2
    named = np.zeros(X.shape[1], bool)
    named[~fractional] = [is_named_like_an_id(name) for name in X.columns[~fractional].tolist()]
    return tied.all(0) | (far & ~named & (disagreeing | (fractional & varied)))


def _rows_to_screen(targets: Array, coding: Coding) -> Array:
    """A small sample with as many rows of each class, so that a rare class is in it."""
    classes = np.zeros(len(targets), int) if coding.classes is None else coding.positions(targets)
    present = np.flatnonzero(np.bincount(classes))
    rng = generator(0, "screen")
    each = max(2, _ROWS_SCREENED // len(present))
    members = (np.flatnonzero(classes == one) for one in present)
    picked = [rng.choice(rows, min(each, len(rows)), replace=False) for rows in members]
    return rng.permutation(np.concatenate(picked))


def _looks_like_an_id(column: pd.Series) -> bool:
    if is_named_like_an_id(column.name):
        return column.nunique() > max(10, len(column) / 20)
    if column.dtype.kind not in "iuf" or not column.is_unique or column.isna().any():
        return False
    values = column.to_numpy(float)
    return bool((values == values.round()).all() and np.ptp(values) < 1.2 * len(values))


def _orders_the_target(column: pd.Series, targets: Array) -> bool:
    """Whether rows that are next to each other in this column have like targets."""
    shuffled = generator(0, "ties").permutation(len(column))
    ranks = pd.factorize(column, sort=True)[0]
    ordered = targets[shuffled[np.argsort(ranks[shuffled], kind="stable")]]
    ordered = ordered[:, ordered.std(0) > 0]
    ordered = (ordered - ordered.mean(0)) / ordered.std(0)
    likeness = (ordered[1:] * ordered[:-1]).mean(0)
    trend = np.abs(np.linspace(-(3**0.5), 3**0.5, len(column)) @ ordered) / len(column)
    return bool(max(likeness.max(), trend.max()) * len(column) ** 0.5 > _SURE)


def _copies(column: pd.Series, targets: Array, coding: Coding, columns: int) -> bool:
    known, is_number = column.notna().to_numpy(), column.dtype.kind in "biuf"
    if is_number and known.sum() >= _FEWEST_ROWS:
        pair = np.array([column[known].to_numpy(float), targets[known]])
        with np.errstate(all="ignore"):
            of_values, of_ranks = (np.corrcoef(one)[0, 1] for one in (pair, _ranks(pair)))
        if abs(of_values) > 0.999 or abs(of_ranks) > 0.9999:
            return True
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if coding.classes is None:
        return not is_number and _decides(codes, pd.factorize(targets)[0], columns)
    classes = coding.positions(targets)
    if is_number and len(values) > 2 * len(coding.classes):
        # Its gaps may still tell, as for a day of death, which only the dead have.
        return not known.all() and _decides(known * 1, classes, columns)
    return _decides(codes, classes, columns)


def _ranks(lines: Array) -> Array:
    return np.array([np.searchsorted(np.sort(line), line) for line in lines])


def _decides(codes: Array, classes: Array, columns: int) -> bool:
    """Whether rows with one code have one class, beyond what chance gives among these columns."""
    repeated = np.bincount(codes)[codes] > 1
    if repeated.mean() < 0.5:
        return False
    counts = pd.DataFrame({"code": codes, "class": classes})[repeated].value_counts()
    commonest = counts.groupby("code").max()
    shares = counts.groupby("class").sum() / counts.sum()
    surprise = -(shares * np.log(shares)).sum() * (counts.sum() - len(commonest))
    exceptions = 1 - commonest.sum() / counts.sum()
    return bool(exceptions <= 0.025 * (1 - shares.max()) and surprise > np.log(3000 * columns))
