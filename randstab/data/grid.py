"""Rows of text cells as named columns, without what is no part of the table."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from randstab.core.arrays import Rows
from randstab.core.errors import DataError
from randstab.data.header import Layout
from randstab.data.reading import Cells, RawTable

_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


def distinct_names(given: Sequence[object]) -> tuple[list[str], set[str]]:
    """Told apart as pandas does, as x and x.1; and the names that were repeated."""
    tidy = [" ".join(str(name).split()) or f"column_{n}" for n, name in enumerate(given, start=1)]
    taken = set(tidy)
    copies: dict[str, int] = {}
    for n, name in enumerate(list(tidy)):
        while name in copies and tidy[n] in taken:
            copies[name] += 1
            tidy[n] = f"{name}.{copies[name]}"
        copies.setdefault(name, 0)
        taken.add(tidy[n])
    return tidy, {name for name in copies if copies[name]}


def table_of(
    layout: Layout, cells: Cells, lines: Rows, file: str, form: str, delimiter: str
) -> RawTable:
    """`cells` run down one column after another."""
    cells = pc.utf8_trim_whitespace(cells)
    filled = np.asarray(pc.not_equal(cells, "")).reshape(-1, len(lines))
    if not (kept := filled.any(0)).all():
        cells = cells.filter(np.tile(kept, len(filled)))
        lines = lines[kept]
    used = [n for n, name in enumerate(layout.names) if name or filled[n].any()]
    if len(used) < 2:
        raise DataError(f"{file} has one column. If it has more, set delimiter (data.delimiter).")
    given = [layout.names[n] for n in used]
    names, repeated = distinct_names(given)
    columns = {
        name: cells.slice(n * len(lines), len(lines)) for name, n in zip(names, used, strict=True)
    }
    table = RawTable(file, columns, lines, form, delimiter, survey=layout.survey, repeated=repeated)
    table.notes += layout.notes
    if not any(given):
        table.usual_target = names[-1]
        table.notes.append(f"There is no header, so the columns are column_1 to {names[-1]}.")
        return table
    _require_only_rows(table, given, file)
    table.usual_id = names[0] if given[0] == "row name" else None
    for name, cell in zip(names[:2], given, strict=False):
        unnamed = cell.startswith("Unnamed: ") or (cell == "" and name == "column_1")
        if unnamed and len(columns[name].unique()) == len(lines):
            del columns[name]
            table.notes.append("Dropped an unnamed column at the left, which is a saved index.")
    return table


def _require_only_rows(table: RawTable, header: Sequence[str], file: str) -> None:
    columns = list(table.columns.values())
    again = np.logical_and(pc.equal(columns[-1], header[-1]), pc.equal(columns[-2], header[-2]))
    if header[-1] and again.any():
        raise DataError(
            f"{file}, line {table.lines[again.argmax()]} repeats the header. Delete it."
        )
    label = columns[0][-1].as_py()
    if _TOTALS.fullmatch(label) and pc.equal(columns[0], label).true_count == 1:
        raise DataError(f"{file}, line {table.lines[-1]} is a line of totals. Delete it.")
