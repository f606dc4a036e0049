"""The rows that an audit points at, with their own values."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import flattened, take_rows
from randstab.core.result import Table
from randstab.measure.removals.row_effects import RowEffects

_ROWS_A_GROUP, _MOST_SHOWN, _MOST_VALUES, _SAMPLE = 2, 12, 24, 500


def flagged_rows(effects: RowEffects, influential: Rows, doubt: Array, suspect: Array) -> Table:
    """`influential` numbers units. The frame ends with every column of X."""
    data, rule = effects.data, effects.rule
    heavy = [row for unit in influential for row in data.units[unit][:_ROWS_A_GROUP].tolist()]
    doubted = np.flatnonzero(suspect)[np.argsort(-doubt[suspect], kind="stable")].tolist()
    rows = np.array(list(dict.fromkeys([*heavy, *doubted])), np.int64)
    looks_wrong = f"{'target' if data.classes is None else 'label'} looks wrong"
    reasons = (("influential", set(heavy)), (looks_wrong, set(doubted)))
    own: dict[str, Any] = data.names_of(rows)
    own["why"] = [", ".join(why for why, those in reasons if row in those) for row in rows]
    own["label"], outputs = data.y[rows], effects.unseen_outputs[rows]
    if data.classes is None:
        own["prediction"] = outputs
    elif rule.link is not None and not data.coding.multiclass:
        own["risk"] = rule.values(outputs).round(8)
    else:
        own["prediction"] = data.coding.decode(outputs)
    own["label_doubt"] = doubt[rows]
    own["row"] = data.positions[rows]
    values = _as_frame(take_rows(data.X, rows))
    own["values"] = _described(values, _as_frame(take_rows(data.X, slice(_SAMPLE))))
    values.columns = [f"{name} (feature)" if name in own else name for name in values.columns]
    frame = pd.concat([pd.DataFrame(own), values], axis=1)
    cut = f" (the first {_MOST_SHOWN} of {len(rows)})" if len(rows) > _MOST_SHOWN else ""
    return Table(f"Flagged rows{cut}", frame, tuple(own), _MOST_SHOWN)


def _as_frame(X: Features) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str).reset_index(drop=True)
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else flattened(X)).add_prefix("x")


def _described(rows: pd.DataFrame, usual: pd.DataFrame) -> list[str]:
    """Each row's values as text; in a wide table, only those that few other rows come near."""
    chosen = np.tile(np.arange(rows.shape[1]), (len(rows), 1))
    if rows.shape[1] > _MOST_VALUES:
        numeric = np.array([kind.kind in "iuf" for kind in rows.dtypes])
        oddness = np.zeros(rows.shape)
        own, others = (
            frame.iloc[:, numeric].to_numpy(float, na_value=np.nan) for frame in (rows, usual)
        )
        for number, values in enumerate(own):
            tail = np.minimum((others >= values).mean(0), (others <= values).mean(0))
            oddness[number, numeric] = np.where(np.isnan(values), 0, 1 - 2 * tail)
        for column in np.flatnonzero(~numeric):
            shares = usual.iloc[:, column].astype(str).value_counts(normalize=True)
            oddness[:, column] = 1 - rows.iloc[:, column].astype(str).map(shares).fillna(0)
        chosen = np.argsort(-oddness, axis=1, kind="stable")[:, : _MOST_VALUES // 3]
    return [
        ", ".join(f"{rows.columns[n]} = {_value(rows.iat[row, n])}" for n in columns)
        for row, columns in enumerate(chosen.tolist())
    ]


def _value(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
