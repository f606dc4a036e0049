"""Values as short text, the same in every writer."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.result import ResultData
from randstab.core.rounding import plain

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNSAFE_IN_NAMES, _LONGEST_NAME = re.compile(r'[/\\:*?"<>|]'), 150


def printable(text: Any) -> str:
    """The text without the control characters that would drive a terminal."""
    return _CONTROL.sub(" ", str(text))


def run_name(values: Mapping[str, Any]) -> str:
    """A folder's name on any system, such as C=1,seed=0."""
    text = ",".join(f"{key}={value}" if key else str(value) for key, value in values.items())
    safe = _UNSAFE_IN_NAMES.sub("_", printable(text)).encode(errors="replace")
    return safe[:_LONGEST_NAME].decode(errors="ignore").strip(". ") or "_"


def cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if value is None or value is pd.NA or (isinstance(value, Real) and pd.isna(value)):
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return plain(float(value), 3) if abs(float(value)) < 100 else f"{float(value):.5g}"
    return printable(value)


def figures_table(result: ResultData) -> pd.DataFrame:
    metrics = result.to_frame().reset_index()
    metrics["covers"] = [
        "; ".join(filter(None, pair)) for pair in metrics[["covers", "note"]].to_numpy()
    ]
    return metrics.drop(columns="note")


def printed_tables(result: ResultData) -> list[tuple[str, pd.DataFrame]]:
    """The tables to print, with their titles. A result in sections leaves them to the page."""
    tables = [(table.title, table.preview) for table in result.tables.values()]
    every = [] if result.sections else [("Figures", figures_table(result)), *tables]
    return [(title, frame) for title, frame in every if len(frame)]


def full_text(result: ResultData) -> str:
    """What the command prints, without colour."""
    tables = (
        f"{title}\n{frame.astype(object).map(cell).to_string(index=False)}"
        for title, frame in printed_tables(result)
    )
    return "\n\n".join([*tables, repr(result)])
