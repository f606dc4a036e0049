"""Delimited text to a grid of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import chardet

from randstab.core.errors import DataError, ParameterError
from randstab.data.grid import Grid, Line, grid_of
from randstab.data.limits import LIMITS, require_within

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Any other 8-bit encoding on offer would be mistaken for Windows-1252 in short files."""
_DELIMITERS = ("\t", ";", ",", "|")
_NAMED = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
QUOTES: dict[str, dict[str, Any]] = {
    "double": {"quotechar": '"'},
    "single": {"quotechar": "'"},
    "none": {"quoting": csv.QUOTE_NONE},
}
_UNCLOSED = (
    "Look for a quote that is never closed. If quotes are ordinary letters in this file, set quote "
    "(data.quote) to none"
)


def encoding_of(raw: bytes, name: str) -> str:
    found = chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if found["encoding"] is None:
        raise DataError(
            f"{name} is not text in any encoding that we know. Save it as CSV in UTF-8, or set "
            "encoding (data.encoding)."
        )
    return found["encoding"]


def read_delimited(
    raw: bytes, name: str, encoding: str, delimiter: str | None, quote: str | None
) -> tuple[Grid, str]:
    """The grid, and the delimiter. A space stands for any run of white space."""
    require_within(name, "rows", max(raw.count(b"\n"), raw.count(b"\r")) - 100)
    try:
        head = codecs.getincrementaldecoder(encoding)("replace").decode(raw[:1_000_000])
    except LookupError:
        raise ParameterError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    declared = re.match(r"sep=(.)\r?\n", head)  # Excel's hint
    delimiter = _NAMED.get(delimiter or "", delimiter) or (
        declared[1] if declared else _guess_delimiter(head)
    )
    if len(delimiter) != 1:
        raise ParameterError(f"delimiter must be one character, or one of: {', '.join(_NAMED)}.")
    stream = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="")
    lines = _cells(stream, name, delimiter, quote or _guess_quote(head, delimiter))
    # Between commas, a cell too many is more likely a decimal comma, unless it is quoted as by R.
    may_name_rows = delimiter != "," or head.partition("\n")[2].startswith('"')
    try:
        return grid_of(islice(lines, bool(declared), None), name, may_name_rows), delimiter
    except UnicodeError:
        raise DataError(
            f"{name} is not all in {encoding}. Set encoding (data.encoding), or save it as UTF-8."
        ) from None


def _cells(stream: io.TextIOBase, name: str, delimiter: str, quote: str | None) -> Iterator[Line]:
    """Where no `quote` is known it is the double one, but may not swallow lines that are rows."""
    record: list[str] = []

    def texts() -> Iterator[str]:
        while text := stream.readline(LIMITS["bytes in one line"] + 1):
            require_within(name, "bytes in one line", len(text))
            record.append(" ".join(text.split()) if delimiter == " " else text.rstrip("\x1a"))
            yield record[-1]

    dialect = QUOTES[quote or "double"]
    reader = csv.reader(texts(), delimiter=delimiter, skipinitialspace=True, **dialect)
    start, widest = 1, 2
    try:
        for cells in reader:
            widest = max(widest, len(cells))
            if len(record) > 21:
                raise csv.Error("a cell runs over 20 lines")
            if quote is None and len(record) > 1 and _are_rows(record, delimiter, widest):
                raise DataError(
                    f"{name}, line {start}: a quoted cell runs to line {reader.line_num}, over "
                    f"lines that look like rows. {_UNCLOSED}; if the cell is meant, to double."
                )
            yield start, cells
            start = reader.line_num + 1
            record.clear()
    except csv.Error as error:
        raise DataError(f"{name}, line {start}: {error}. {_UNCLOSED}.") from None


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    filled = [line for line in lines if line.strip()]
    return len(filled) > 1 and all(line.count(delimiter) >= width - 1 for line in filled)


def _guess_quote(head: str, delimiter: str) -> str | None:
    """Single, if there are no double quotes and most lines have a whole cell in single ones."""
    if '"' in head or "'" not in head:
        return None
    edge, lines = re.escape(delimiter), head.splitlines()[:200]
    quoted = re.compile(f"(?:^|{edge}) *'[^']*' *(?:$|{edge})")
    return "single" if sum(bool(quoted.search(line)) for line in lines) > len(lines) / 2 else None


def _guess_delimiter(head: str) -> str:
    """The one that cuts most of the first lines alike. White space serves if none cuts half."""

    def fit(delimiter: str) -> int:
        try:
            lines = islice(
                csv.reader(
                    io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True
                ),
                200,
            )
            return max(Counter(len(cells) for cells in lines if len(cells) > 1).values(), default=0)
        except csv.Error:
            return 0

    fits = {delimiter: fit(delimiter) if delimiter in head else 0 for delimiter in _DELIMITERS}
    # A header with fewer commas than its rows, or decimal commas, must not outvote a rarer mark.
    best = next(d for d in _DELIMITERS if fits[d] >= 0.8 * max(fits.values()))
    filled = [line for line in head.splitlines()[:200] if line.strip()]
    spaced = all(
        re.fullmatch(r"[^,]*(?:\d,\d[^,]*)*", line) and len(line.split()) > 2
        for line in filled[:20]
    )
    return (
        " "
        if 2 * sum(best in line for line in filled) < len(filled) or (best == "," and spaced)
        else best
    )
