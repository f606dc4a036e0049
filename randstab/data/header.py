"""Which of a table's first lines name its columns, and where its rows begin."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from randstab.core.arrays import Array
from randstab.core.errors import DataError, listing
from randstab.data.cells import MISSING
from randstab.data.dates import DATE
from randstab.data.numerals import NOT_DETECTED, NUMBER_WITH_A_UNIT, fits, is_number
from randstab.data.reading import Cells, Line, RawTable, Reading

Rows = Sequence[list[str]]
_VALUE = re.compile(f"{NUMBER_WITH_A_UNIT}|{NOT_DETECTED}|{DATE}", re.IGNORECASE)
_RESPONDENT = re.compile(r"(?i)respon(dent|se)[ _]?id")
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_ANY_ANSWER = ("Response", "Open-Ended Response")


@dataclass(eq=False)
class Layout:
    names: list[str]
    """One a column; all empty if there is no header."""
    first_data_line: int
    survey: bool = False
    notes: list[str] = field(default_factory=list)


def layout_of(lines: Iterable[Line], file: str, reading: Reading, r_style: bool) -> Layout:
    """With `r_style`, the header may have no cell above a first column that names the rows."""
    header = reading.header
    given = 0 if isinstance(header, bool | np.bool_ | None) else header
    filled = ((n, cells) for n, cells in lines if n >= given and any(map(str.strip, cells)))
    head = list(islice(filled, 12))
    head += islice(filled, min(200, 20_000 // max((len(cells) for _, cells in head), default=1)))
    if given and (not head or head[0][0] != given):
        raise DataError(f"{file} has no names on line {given}. Correct header (data.header).")
    if len(head) < 2:
        raise DataError(f"{file} has no rows of data. Give a header line and a line a row.")
    rows = [list(map(str.strip, cells)) for _, cells in head]
    top = 0 if given else _first_of_the_table(rows)
    is_open = not given and header in (None, True)
    named = _line_of_names(rows, top, reading.target) if is_open else None
    top = top if named is None else named
    names, *below = rows[top:]
    if r_style and _names_its_rows(names, below):
        return Layout(["row name", *names], head[top + 1][0])
    if not (header or named is not None or (header is None and _is_header(names, below, file))):
        return Layout([""] * len(names), head[top][0])
    headings = []
    while below and _is_heading(names, below[0], below[1:]):
        headings.append(below.pop(0))
    if not below:
        raise DataError(f"{file} has no rows of data below its header. Give a line a row.")
    layout = Layout(names, head[-len(below)][0])
    if headings:
        words = [*names, *headings[0]]
        layout.survey = any(_RESPONDENT.fullmatch(w) or w in _ANY_ANSWER for w in words)
        layout.survey |= _are_import_ids(headings[-1])
        pairs = zip(names[1:], headings[0][1:], strict=False)
        if any(part in _ANY_ANSWER or (part and not name) for name, part in pairs):
            layout.names = _joined(names, headings[0])
        elif not layout.survey:
            skipped = f"line {head[top + 1][0]}, which holds units or labels"
            layout.notes.append(f"Skipped {skipped}: {listing(filter(None, headings[0]), most=5)}.")
    return layout


def _first_of_the_table(rows: Rows) -> int:
    """Titles and comments fill far fewer cells than the table does."""
    counts = [sum(map(bool, cells)) for cells in rows]
    usual = max(Counter(counts).items(), key=lambda pair: pair[0] * pair[1])[0]
    length = Counter(map(len, rows)).most_common(1)[0][0]
    for n, cells in enumerate(rows[:-1]):
        is_comment = cells[0].startswith("#") and len(cells) != length and counts[n] != usual
        if counts[n] >= max(min(usual, 2), (usual + 1) // 2) and not is_comment:
            return n
    return 0


def _line_of_names(rows: Rows, top: int, target: object) -> int | None:
    """The first line that names the target; or else the fuller of two of words."""
    wanted = None if target is None or is_number(str(target)) else str(target).casefold().split()
    if top and _RESPONDENT.fullmatch(rows[top - 1][0]):
        return top - 1
    for n in (*range(top, len(rows) - 1), *range(top)[-1:]):
        for place, cell in enumerate(rows[n] if sum(map(bool, rows[n])) > 1 else ()):
            if cell.casefold().split() == wanted:
                recurs = any(row[place : place + 1] == [cell] for row in rows[n + 1 :])
                return None if recurs else n
    first, second, *below = rows[top:]
    fuller = len(set(second) - {""}) > len({c for c in first if c and not c.endswith(":")})
    is_survey = _RESPONDENT.fullmatch(first[0])
    return top + 1 if fuller and not is_survey and _is_heading(first, second, below) else None


def _names_its_rows(names: list[str], below: Rows) -> bool:
    longer = all(len(cells) == len(names) + 1 for cells in below)
    distinct = len({cells[0] for cells in below}) == len(below) > 1
    return longer and distinct and any(cells[-1] for cells in below)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Each question, which spans the empty cells after it, with its part on the line below."""
    spans: Iterator[str] = accumulate(upper, lambda last, cell: cell or last)
    return [
        own if part in ("", *_ANY_ANSWER) else f"{span} - {part}".removeprefix(" - ")
        for own, span, part in zip_longest(upper, spans, lower, fillvalue="")
    ]


def _are_import_ids(row: list[str]) -> bool:
    return any(re.match(r"""\{["']ImportId""", cell) for cell in row[:3])


def _columns(row: list[str], below: Rows) -> Iterator[tuple[str, list[str]]]:
    """Up to 100 of its filled cells, evenly spread, each with the filled cells below it."""
    for n in (*range(0, len(row) - 1, 1 + len(row) // 100), len(row) - 1):
        rest = [cells[n] for cells in below if n < len(cells) and cells[n].lower() not in MISSING]
        if row[n].lower() not in MISSING:
            yield row[n], rest


def _are_values(cells: list[str]) -> bool:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells[:20]) > len(cells[:20]) / 2


def _is_heading(names: list[str], row: list[str], below: Rows) -> bool:
    """A further line of the header: Qualtrics', SurveyMonkey's, or one of units or labels."""
    of_nobody = _RESPONDENT.fullmatch(names[0]) and not row[0]
    if of_nobody or any(map(_are_import_ids, [row, *below[:2]])):
        return True
    words, filled, strangers = [], 0, 0
    for cell, rest in _columns(row, below):
        over_values = _are_values(rest)
        if cell in rest or (over_values and _VALUE.fullmatch(cell)):
            return False
        if over_values or cell.endswith("?") or cell in _ANY_ANSWER:
            words.append(cell)
        else:
            strangers += 0 < len(set(rest)) <= len(rest) / 4
        filled += 1
    in_brackets = any(re.fullmatch(r"[(\[].*[)\]]", word) for word in words)
    return bool(words) and (len(words) + strangers > 1 or filled == 1 or in_brackets)


def _is_header(first: list[str], below: Rows, file: str) -> bool:
    """A header has words over the numbers, counts from 0, or has words that do not recur."""
    columns = list(_columns(first, below))
    over_values = [(cell, rest) for cell, rest in columns if _are_values(rest)]
    if not over_values:
        return sum(cell in rest for cell, rest in columns) <= len(columns) / 2
    counted = [cell for cell in first if cell][:-1]
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):
        return True
    if not all(_VALUE.fullmatch(cell) for cell, _ in over_values):
        return True
    far = []  # numbers may be names too, as wavelengths and years are
    for cell, rest in over_values if len(below) >= 10 else ():
        values = pd.to_numeric([text.replace(",", ".") for text in (cell, *rest)], errors="coerce")
        low, high = pd.Series(values[1:]).agg(["min", "max"])
        far.append(max(low - values[0], values[0] - high) > high - low)
    if sum(far) > max(1, len(far) / 2):
        raise DataError(
            f"{file}: the numbers in the first line are far from all the rest, so they may be "
            "names. Set header (data.header) to true if they are, or to false if they are data."
        )
    return False


def distinct_names(given: Sequence[object]) -> tuple[list[str], set[str]]:
    """Told apart as pandas does, as x and x.1; and the names that were repeated."""
    tidy = [" ".join(str(name).split()) or f"column_{n}" for n, name in enumerate(given, start=1)]
    counts = Counter(tidy)
    copies = {name: count(1) for name in tidy if counts[name] > 1}
    for n in np.flatnonzero(pd.Index(tidy).duplicated()):
        tidy[n] = next(name for k in copies[tidy[n]] if (name := f"{tidy[n]}.{k}") not in counts)
    return tidy, set(copies)


def table_of(
    layout: Layout, cells: Cells, lines: Array, file: str, form: str, delimiter: str
) -> RawTable:
    """`cells` run down one column after another."""
    cells = pc.utf8_trim_whitespace(cells)
    filled = np.asarray(pc.binary_length(cells)).reshape(-1, len(lines)) > 0
    if not (kept := filled.any(0)).all():
        cells = cells.filter(np.tile(kept, len(filled)))
        lines = lines[kept]
    used = [n for n, name in enumerate(layout.names) if name or filled[n].any()]
    if len(used) < 2:
        raise DataError(f"{file} has one column. If it has more, set delimiter (data.delimiter).")
    given = [layout.names[n] for n in used]
    names, repeated = distinct_names(given)
    rows = len(lines)
    columns = {name: cells.slice(n * rows, rows) for name, n in zip(names, used, strict=True)}
    table = RawTable(file, columns, lines, form, delimiter, survey=layout.survey, repeated=repeated)
    table.notes += layout.notes
    if not any(given):
        table.usual_target = names[-1]
        table.notes.append(f"There is no header, so the columns are column_1 to {names[-1]}.")
        return table
    again = np.logical_and(*(pc.equal(columns[names[n]], given[n]) for n in (-1, -2)))
    if given[-1] and again.any():
        raise DataError(f"{file}, line {lines[again.argmax()]} repeats the header. Delete it.")
    first = columns[names[0]]
    if _TOTALS.fullmatch(str(first[-1])) and pc.equal(first, first[-1]).true_count == 1:
        raise DataError(f"{file}, line {lines[-1]} is a line of totals. Delete it.")
    table.usual_id = names[0] if given[0] == "row name" else None
    for name, cell in zip(names[:2], given, strict=False):
        unnamed = cell.startswith("Unnamed: ") or (cell == "" and name == "column_1")
        is_index = unnamed and not fits(columns[name], r"-?\d*[.,]\d+").any()
        if is_index and len(columns[name].unique()) == rows:
            del columns[name]
            table.notes.append("Dropped an unnamed column at the left, which is a saved index.")
    return table
