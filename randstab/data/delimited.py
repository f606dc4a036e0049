"""Delimited text, and any other lines of cells, to a grid of text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.errors import DataError, ParameterError
from randstab.data.limits import LIMITS, require_shape, require_within

Line = tuple[int, list[str]]
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Any other 8-bit encoding on offer would be mistaken for Windows-1252 in short files."""
_DELIMITERS = ("\t", ";", ",", "|")
_NAMED = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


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
    raw: bytes, name: str, encoding: str, delimiter: str | None
) -> tuple[pd.DataFrame, str]:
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
    lines = _cells(io.TextIOWrapper(io.BytesIO(raw), encoding, newline=""), name, delimiter)
    try:
        return grid_of(islice(lines, bool(declared), None), name), delimiter
    except UnicodeError:
        raise DataError(
            f"{name} is not all in {encoding}. Set encoding (data.encoding), or save it as UTF-8."
        ) from None


def _cells(stream: io.TextIOBase, name: str, delimiter: str) -> Iterator[Line]:
    def texts() -> Iterator[str]:
        while text := stream.readline(LIMITS["bytes in one line"] + 1):
            require_within(name, "bytes in one line", len(text))
            yield " ".join(text.split()) if delimiter == " " else text.rstrip("\x1a")

    reader, start = csv.reader(texts(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num - start > 20:
                raise csv.Error("a cell runs over 20 lines")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {start}: {error}. Look for a quote that is never closed."
        ) from None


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

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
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


def grid_of(lines: Iterable[Line], name: str) -> pd.DataFrame:
    """Trimmed text cells, indexed by line number, without titles, comments and empty lines."""
    filled = (line for line in lines if "".join(line[1]).strip())
    head = list(islice(filled, 60))
    if len(head) < 2:
        raise DataError(f"{name} has no rows of data. Give a header line and a line a row.")
    # Lines above the table fill far fewer cells than the table does.
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    usual = max(Counter(counts).items(), key=lambda pair: pair[0] * pair[1])[0]
    enough = max(min(usual, 2), (usual + 1) // 2)
    lengths = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    first = next(
        n
        for n, (_, cells) in enumerate(head)
        if counts[n] >= enough
        and (
            not cells[0].startswith("#")
            or len(cells) == lengths
            or n == len(head) - 1
            or counts[n] == usual
        )
    )
    width, rest = len(head[first][1]), chain(head[first:], filled)
    require_shape(name, 1, width)
    numbers, parts = [], []
    while chunk := list(islice(rest, max(1, 200_000 // width))):
        for number, cells in chunk:
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise DataError(
                        f"{name}, line {number} has {len(cells)} cells, but the first line has "
                        f"{width}. Put quotes around cells that hold the delimiter, or set "
                        "delimiter (data.delimiter)."
                    )
                cells[:] = cells[:width] + [""] * (width - len(cells))
        numbers.append(np.array([number for number, _ in chunk]))
        require_shape(name, sum(map(len, numbers)) - 1, width)
        columns = zip(*(cells for _, cells in chunk), strict=True)
        parts.append(
            [pc.utf8_trim_whitespace(pa.array(column, pa.large_string())) for column in columns]
        )
    texts = {
        n: pd.arrays.ArrowStringArray(pa.chunked_array(column))
        for n, column in enumerate(zip(*parts, strict=True))
    }
    return pd.DataFrame(texts, index=np.concatenate(numbers))
