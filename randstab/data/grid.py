"""Lines of cells as columns of text, held by Arrow: pandas is slow when there are thousands."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.arrays import Rows
from randstab.core.errors import DataError
from randstab.data.limits import require_shape

Line: TypeAlias = tuple[int, list[str]]
Cells: TypeAlias = Any
"""A column of trimmed text, as an Arrow array."""
_CELLS_AT_A_TIME, _FEWEST_ROWS_TO_TURN = 200_000, 2000


@dataclass(frozen=True, eq=False)
class Grid:
    columns: list[Cells]
    lines: Rows
    """The number of each row's line."""
    head: list[list[str]]
    """The first rows again, for working out the layout."""
    row_names: bool
    """Whether the header had no cell above the first column, as R writes it."""


def grid_of(lines: Iterable[Line], name: str, may_name_rows: bool = False) -> Grid:
    """Without titles, comments, and empty lines or columns."""
    filled = (line for line in lines if any(map(str.strip, line[1])))
    head = list(islice(filled, 200))
    if len(head) < 2:
        raise DataError(f"{name} has no rows of data. Give a header line and a line a row.")
    head = head[_first_of_the_table(head[:60]) :]
    if row_names := may_name_rows and _names_its_rows([cells for _, cells in head]):
        head[0][1].insert(0, "")
    width, numbers = len(head[0][1]), list[int]()
    require_shape(name, 1, width)
    blocks = list(_blocks(_even(chain(head, filled), width, name, numbers), width))
    columns = [pa.chunked_array(parts) for parts in zip(*blocks, strict=True)]
    used = [n for n, column in enumerate(columns) if head[0][1][n].strip() or _is_used(column)]
    shown = head[: max(12, 20_000 // width)]
    first_rows = [[cells[n].strip() for n in used] for _, cells in shown]
    return Grid([columns[n] for n in used], np.array(numbers), first_rows, row_names)


def _is_used(column: Cells) -> bool:
    return pc.max(pc.binary_length(column)).as_py() > 0


def _first_of_the_table(head: Sequence[Line]) -> int:
    """Lines above the table fill far fewer cells than the table does."""
    counts = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    usual = max(Counter(counts).items(), key=lambda pair: pair[0] * pair[1])[0]
    enough = max(min(usual, 2), (usual + 1) // 2)
    length = Counter(len(cells) for _, cells in head).most_common(1)[0][0]

    def is_comment(n: int, cells: list[str]) -> bool:
        looks_like_a_row = len(cells) == length or counts[n] == usual or n == len(head) - 1
        return cells[0].startswith("#") and not looks_like_a_row

    return next(
        n for n, (_, cells) in enumerate(head) if counts[n] >= enough and not is_comment(n, cells)
    )


def _names_its_rows(head: Sequence[list[str]]) -> bool:
    header, *rows = head
    return (
        len(rows) > 1
        and all(len(cells) == len(header) + 1 for cells in rows)
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
    )


def _even(lines: Iterable[Line], width: int, name: str, numbers: list[int]) -> Iterator[list[str]]:
    """Each line at the table's width. Its number is added to `numbers`."""
    for number, cells in lines:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise DataError(
                    f"{name}, line {number} has {len(cells)} cells, but the first line has "
                    f"{width}. Put quotes around cells that hold the delimiter, or set "
                    "delimiter (data.delimiter) or quote (data.quote)."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
        if len(numbers) % 64 == 0:
            require_shape(name, len(numbers), width)
        numbers.append(number)
        yield cells
    require_shape(name, len(numbers) - 1, width)


def _blocks(rows: Iterator[list[str]], width: int) -> Iterator[list[Cells]]:
    """The columns of one run of rows after another."""
    parts, count = [], 0
    while chunk := list(islice(rows, max(1, _CELLS_AT_A_TIME // width))):
        parts.append(pa.array(list(chain.from_iterable(chunk)), pa.large_string()))
        if (count := count + len(chunk)) >= _FEWEST_ROWS_TO_TURN:
            yield _turned(parts, count, width)
            count = 0
    if parts:
        yield _turned(parts, count, width)


def _turned(parts: list[Cells], rows: int, width: int) -> list[Cells]:
    """Cells in the order of the rows, as columns. It empties `parts`, to save memory."""
    cells = pa.concat_arrays(parts)
    parts.clear()
    cells = cells.take(np.arange(rows * width).reshape(rows, width).T.ravel())
    cells = pc.utf8_trim_whitespace(cells)
    return [cells.slice(n * rows, rows) for n in range(width)]
