"""Naming a grid's columns."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from randstab.core.errors import DataError, listing
from randstab.data.cells import MISSING, is_almost_a_number, is_number
from randstab.data.grid import Grid
from randstab.data.reading import RawTable

Rows = Sequence[Sequence[str]]
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_MOST_JUDGED = 100
"""Columns, evenly spread, that decide what a line is."""


def numbered(count: int) -> list[str]:
    return [f"column_{n}" for n in range(1, count + 1)]


def tidy_names(names: Sequence[object], file: str) -> list[str]:
    tidy = [
        " ".join(str(name).split()) or other
        for name, other in zip(names, numbered(len(names)), strict=True)
    ]
    if repeated := [name for name, times in Counter(tidy).items() if times > 1]:
        raise DataError(
            f"{file} has two columns named {repeated[0]!r}. Rename one, or set header "
            "(data.header) to false if the first line is data."
        )
    return tidy


def with_header(grid: Grid, file: str, header: bool | None, form: str, delimiter: str) -> RawTable:
    """The grid under its columns' names."""
    if len(grid.columns) < 2 or len(grid.lines) < 2:
        raise DataError(
            f"{file} does not read as a table of two or more columns. Set delimiter "
            "(data.delimiter)."
        )
    first, *below = grid.head
    if not (grid.row_names or (_is_header(first, below) if header is None else header)):
        if header is None:
            _require_like_the_rest(first, below, file)
        names = numbered(len(first))
        note = f"There is no header, so the columns are column_1 to {names[-1]}."
        columns = dict(zip(names, grid.columns, strict=True))
        return RawTable(columns, grid.lines, form, delimiter, names[-1], notes=[note])
    names = tidy_names(["row name", *first[1:]] if grid.row_names else first, file)
    start = 2 if _are_units(below[0], below[1:]) else 1
    columns = {name: cells[start:] for name, cells in zip(names, grid.columns, strict=True)}
    table = RawTable(columns, grid.lines[start:], form, delimiter)
    if start == 2:
        units = listing(filter(None, below[0]), most=5)
        table.notes.append(f"Skipped line {grid.lines[1]}, which holds units: {units}.")
    _require_only_rows(table, first, file)
    if grid.row_names:
        table.usual_id = names[0]
        table.notes.append("The header has no cell for the first column, so that names the rows.")
    saved = [
        name
        for name, given in zip(names[:2], first, strict=False)
        if (given.startswith("Unnamed: ") or (given == "" and name == "column_1"))
        and len(columns[name].unique()) == len(table.lines)
    ]
    for name in saved:
        del columns[name]
    if saved:
        table.notes.append("Dropped an unnamed column at the left, which is a saved index.")
    return table


def _require_only_rows(table: RawTable, header: Sequence[str], file: str) -> None:
    columns, again = list(table.columns.values()), np.ones(len(table.lines), bool)
    for cells, name in zip(columns[::-1], header[::-1], strict=True):
        again &= np.asarray(pc.equal(cells, name))
        if not again.any():
            break
    else:
        line = table.lines[again.argmax()]
        raise DataError(f"{file}, line {line} repeats the header. Delete that line.")
    label = columns[0][-1].as_py()
    if _TOTALS.fullmatch(label) and np.sum(pc.equal(columns[0], label).to_numpy()) == 1:
        raise DataError(
            f"{file}, line {table.lines[-1]} is a line of totals ({label!r}). Delete it."
        )


def _over_numbers(row: Sequence[str], below: Rows) -> list[tuple[str, Sequence[str]]]:
    """Its cells that stand above numbers, each with what is below it."""
    columns = list(zip(row, zip(*below, strict=True), strict=False))
    spread = [*columns[:-1][:: 1 + len(columns) // _MOST_JUDGED], *columns[-1:]]
    return [(cell, rest) for cell, rest in spread if sum(map(is_number, rest)) > len(rest) / 2]


def _are_units(row: Sequence[str], below: Rows) -> bool:
    """Words above numbers that do not recur: two, or one that is alone or in brackets."""
    cells = _over_numbers(row, below) if len(below) >= 3 else []
    words = [(cell, rest) for cell, rest in cells if cell.lower() not in MISSING]
    if any(is_number(cell) or is_almost_a_number(cell) or cell in rest for cell, rest in words):
        return False
    alone = len(words) == sum(map(bool, row)) == 1
    return len(words) > 1 or alone or any(re.fullmatch(r"[(\[].*[)\]]", cell) for cell, _ in words)


def _require_like_the_rest(first: Sequence[str], below: Rows, file: str) -> None:
    """Numbers may be names too, as wavelengths and years are."""
    far = []
    for cell, rest in _over_numbers(first, below) if len(below) >= 10 else ():
        values = pd.to_numeric([text.replace(",", ".") for text in (cell, *rest)], errors="coerce")
        low, high = pd.Series(values[1:]).agg(["min", "max"])
        far.append(max(low - values[0], values[0] - high) > high - low)
    if sum(far) > max(1, len(far) / 2):
        raise DataError(
            f"{file}: the numbers in the first line are far from all the rest, so they may be "
            "names. Set header (data.header) to true if they are, or to false if they are data."
        )


def _is_header(first: Sequence[str], below: Rows) -> bool:
    """A header has words over the numbers, or counts from 0. Over words alone, its own do not
    recur.
    """
    if not (over_numbers := _over_numbers(first, below)):
        columns = zip(first, zip(*below, strict=True), strict=True)
        return sum(cell in rest for cell, rest in columns) <= len(first) / 2
    counted = [cell for cell in first if cell][:-1]
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):
        return True
    filled = [cell for cell, _ in over_numbers if cell.lower() not in MISSING]
    return not filled or not all(map(is_number, filled))
