"""Naming a grid's columns."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from randstab.core.errors import DataError
from randstab.data.cells import MISSING, is_number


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


def with_header(
    grid: pd.DataFrame, file: str, header: bool | None, notes: list[str]
) -> tuple[pd.DataFrame, bool]:
    """The grid under its columns' names, and whether it had any."""
    grid = grid.loc[:, (grid != "").any().to_numpy(bool)]
    if grid.shape[1] < 2 or len(grid) < 2:
        raise DataError(
            f"{file} does not read as a table of two or more columns. Set delimiter "
            "(data.delimiter)."
        )
    first = list(grid.iloc[0])
    if not (_is_header(first, grid.iloc[1:200]) if header is None else header):
        notes.append(f"There is no header, so the columns are column_1 to column_{len(first)}.")
        return grid.set_axis(numbered(len(first)), axis=1), False
    names = tidy_names(first, file)
    grid = grid.set_axis(names, axis=1).iloc[1:]
    alike = grid[(grid[names[-1]] == first[-1]).to_numpy(bool)]
    if (again := (alike == first).all(axis=1)).any():
        raise DataError(f"{file}, line {again.idxmax()} repeats the header. Delete that line.")
    if (
        re.fullmatch(r"(?i)(grand )?(totals?|sum|mean|average):?", label := grid.iloc[-1, 0])
        and (grid.iloc[:, 0] == label).sum() == 1
    ):
        raise DataError(
            f"{file}, line {grid.index[-1]} is a line of totals ({label!r}). Delete it."
        )
    saved = [
        name
        for name, given in zip(names[:2], first, strict=False)
        if (given.startswith("Unnamed: ") or (given == "" and name == names[0]))
        and grid[name].is_unique
    ]
    if saved:
        notes.append("Dropped an unnamed column at the left, which is a saved index.")
    return grid.drop(columns=saved), True


def _is_header(first: Sequence[str], below: pd.DataFrame) -> bool:
    """A header has words over the numbers, or counts from 0. Over words alone, its own do not
    recur.
    """
    columns = [list(column) for _, column in below.items()]
    over_numbers = [
        cell
        for cell, rest in zip(first, columns, strict=True)
        if sum(map(is_number, rest)) > len(rest) / 2
    ]
    if not over_numbers:
        return (
            sum(cell in rest for cell, rest in zip(first, columns, strict=True)) <= len(first) / 2
        )
    counted = [cell for cell in first if cell][:-1]
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):
        return True
    filled = [cell for cell in over_numbers if cell.lower() not in MISSING]
    return not filled or not all(map(is_number, filled))
