"""Delimited text to columns of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from randstab.core.arrays import Rows
from randstab.core.errors import DataError, ParameterError
from randstab.data.header import layout_of, table_of
from randstab.data.limits import require_shape, require_within
from randstab.data.reading import Line, RawTable, Reading

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Any other 8-bit encoding on offer would be mistaken for Windows-1252 in short files."""
_NAMED = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_QUOTES = {"double": '"', "single": "'", "none": None}
_UNCLOSED = (
    "Look for a quote that is never closed. If quotes are ordinary letters in this file, set quote "
    "(data.quote) to none"
)


def decoded(raw: bytes, file: str, encoding: str | None) -> tuple[str, str]:
    """The text, with plain line ends, and its encoding."""
    encoding = encoding or chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS, compat_names=False
    ).get("encoding")
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding or "undefined").read()
    except LookupError:
        raise ParameterError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise DataError(
            f"{file} is not all in {encoding or 'an encoding that we know'}. If it is text, set "
            "encoding (data.encoding), or save it as UTF-8."
        ) from None
    name = "ASCII" if encoding == "cp1252" and raw.isascii() else str(encoding).removesuffix("-sig")
    return text.removeprefix("\ufeff").removesuffix("\x1a"), name


def read_delimited(raw: bytes, file: str, reading: Reading) -> RawTable:
    text, encoding = decoded(raw, file, reading.encoding)
    require_within(file, "rows", text.count("\n") - 100)
    declared = re.match(r"sep=(.)(?=\n)", text)  # Excel's hint
    head = text[:300_000]
    delimiter = reading.delimiter or (declared[1] if declared else _guess_delimiter(head))
    delimiter = _NAMED.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ParameterError(f"delimiter must be one character, or one of: {', '.join(_NAMED)}.")
    form = f"{encoding} text parted by {'white space' if delimiter == ' ' else repr(delimiter)}"
    if not delimiter.isascii():  # Arrow parts cells at a single byte
        text = text.replace(delimiter, "\x1f")
        delimiter = "\x1f"
    quote = _QUOTES[reading.quote or _guess_quote(head, delimiter)]
    data = _tidied(text[5:] if declared else text, delimiter, quote)
    # Between commas, a cell too many is more likely a decimal comma, unless it is quoted as by R.
    r_style = delimiter != "," or bool(re.match(r'.*\n"', text))
    offsets = np.append(0, 1 + np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    require_within(file, "bytes in one line", np.diff(offsets).max())
    dialect = {"delimiter": delimiter, "quotechar": quote}
    above: list[int] = []
    try:
        layout = layout_of(_records(data, dialect, above), file, reading, r_style)
        first, width = layout.first_data_line, len(layout.names)
        require_shape(file, len(offsets) - first, width)
        table, lines, uneven = _rows(pa.py_buffer(data)[offsets[first - 1] :], width, dialect)
    except (csv.Error, pa.ArrowInvalid):
        raise DataError(f"{file} has a cell that is far too long. {_UNCLOSED}.") from None
    lines += first
    starts = np.concatenate([np.array(above)[np.less(above, first)], lines, [len(offsets)]])
    for n in np.flatnonzero(np.diff(starts) > 1):
        record = data[offsets[starts[n] - 1] : offsets[starts[n + 1] - 1]].decode()
        full = [line.count(delimiter) >= max(1, width - 1) for line in record.split("\n") if line]
        meant = reading.quote and record.count(str(quote)) % 2 == 0
        if sum(full) >= max(2, 0.8 * len(full)) and not meant:
            raise DataError(
                f"{file}, line {starts[n]}: a quoted cell runs to line {starts[n + 1] - 1}, over "
                f"lines that look like rows. {_UNCLOSED}; if the cell is meant, to double."
            )
    for row, found in uneven.items():
        # Between spaces, nothing shows which cell a short line lacks.
        if delimiter == " " or "".join(found[width:]).strip():
            raise DataError(
                f"{file}, line {lines[row]} has {len(found)} cells, not {width}. Quote cells that "
                "hold the delimiter and write NA for gaps, or set delimiter, quote or header."
            )
    if reading.encoding is None and encoding == "cp1252":
        form += "; the encoding is a guess, so set encoding if letters look wrong"
    cells = pa.concat_arrays([part for column in table.columns for part in column.chunks])
    del text, data, table
    return table_of(layout, cells, lines, file, form, delimiter)


def _tidied(text: str, delimiter: str, quote: str | None) -> bytes:
    """In UTF-8, with single spaces if those part the cells, and none before a quoted cell."""
    if delimiter == " ":
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    elif quote and quote in text and re.search(f"{re.escape(delimiter)} +{quote}", text):
        cell = f"(?<![^\n{re.escape(delimiter)}]) *((?:{quote}[^{quote}]*{quote})+)"
        text = re.sub(cell, r"\1", text)
    return (text if text.endswith("\n") else text + "\n").encode()


def _records(data: bytes, dialect: dict[str, Any], starts: list[int]) -> Iterator[Line]:
    """Each record with its first line, which is also added to `starts`."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(data)), **dialect)
    start = 1
    for cells in reader:
        starts.append(start)
        yield start, cells
        start = reader.line_num + 1


def _rows(data: Any, width: int, dialect: dict[str, Any]) -> tuple[Any, Rows, dict[int, Any]]:
    """The rows at this width, their lines counted from 0, and those that had another width."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = next(csv.reader([row.text], **dialect))
        return "skip"

    names = list(map(str, range(width)))
    table = pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(use_threads=False, block_size=1 << 24, column_names=names),
        pa.csv.ParseOptions(
            delimiter=dialect["delimiter"],
            quote_char=dialect["quotechar"] or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    if uneven:
        padded = ((cells + [""] * width)[:width] for cells in uneven.values())
        even = np.delete(np.arange(len(table) + len(uneven)), list(uneven))
        table = pa.concat_tables([table, pa.table(list(zip(*padded, strict=True)), names)])
        table = table.take(np.argsort(np.append(even, list(uneven))))
    heights = np.ones(len(table), int)
    if (np.frombuffer(data, np.uint8) == ord("\n")).sum() > len(table):
        heights += sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
    return table, heights.cumsum() - heights, uneven


def _guess_quote(head: str, delimiter: str) -> str:
    """Single, if there are no double quotes and most lines have a whole cell in single ones."""
    edge = re.escape(delimiter)
    quoted = re.findall(f"(?m)^(?:.*{edge})? *'[^'\n]*' *(?:$|{edge})", head) if "'" in head else []
    return "single" if '"' not in head and len(quoted) > head.count("\n") / 2 else "double"


def _guess_delimiter(head: str) -> str:
    """The one that cuts most of the first lines alike. White space serves if none cuts half."""
    unquoted = re.sub(r'"(?<![^\n\t;,| ]")[^"]*"(?:"[^"]*")*(?![^\n\t;,| ])', "_", head)
    lines = [line for line in unquoted.split("\n")[:200] if line.strip()]
    cuts = {mark: Counter(line.count(mark) for line in lines if mark in line) for mark in "\t;,|"}
    fit = {mark: max(counts.values(), default=0) for mark, counts in cuts.items()}
    # A header with fewer commas than its rows, or decimal commas, must not outvote a rarer mark.
    best = next(mark for mark in fit if fit[mark] >= 0.8 * max(fit.values()))
    spaced = all(len(line.split()) > 2 and not re.search(r"\D,|,\D", line) for line in lines[:20])
    return " " if 2 * cuts[best].total() < len(lines) or (best == "," and spaced) else best
